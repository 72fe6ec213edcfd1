// One person's dialog: their faces and labels, and the ways to change or erase them.

import { call, hasCode, pages } from "./api.js";
import { h } from "./dom.js";
import { openEnrolment } from "./enrol.js";
import { count, when } from "./format.js";
import { thumbnail } from "./pictures.js";
import { ask, button, dialog, field, report, toast } from "./widgets.js";

/**
 * @param {Page} page
 * @param {Person} person
 */
export function openPerson(page, person) {
  const faces = h("ul", { class: "faces" });
  let changed = false;

  /** @param {Face} face */
  function tile(face) {
    function deleted() {
      changed = true;
      element.remove();
      if (faces.children.length === 0) page.reload();
    }
    /** @type {HTMLElement} */
    const element = h(
      "li",
      {},
      thumbnail(page, face.id),
      button("Delete face", () => deleteFace(page, face, deleted), { kind: "bare", icon: "trash" }),
      face.resembles !== "" && h("small", { class: "warn" }, `Resembles ${face.resembles}`),
    );
    return element;
  }
  async function showFaces() {
    for await (const found of pages(
      "Gallery/ListFaces",
      { collection: page.collection, person: person.name },
      page,
    )) {
      faces.append(...found.faces.map(tile));
    }
  }

  const expiry = person.expireTime ? ` · to be erased ${when(person.expireTime)}` : "";
  dialog(
    person.name,
    h("p", { class: "muted" }, `Enrolled ${when(person.createTime)}${expiry}`),
    labels(person.labels),
    faces,
    h(
      "footer",
      {},
      button("Delete", () => deletePerson(page, person), { kind: "danger", icon: "trash" }),
      button("Rename", () => rename(page, person)),
      button("Add pictures", () => openEnrolment(page, { name: person.name, done: page.reload }), {
        icon: "plus",
      }),
    ),
  ).addEventListener("close", () => changed && page.reload());
  showFaces().catch(report);
}

/** @param {Record<string, string>} values */
export function labels(values) {
  const items = Object.entries(values)
    .sort()
    .map(([key, value]) => h("li", { class: "badge" }, `${key}: ${value}`));
  return items.length > 0 && h("ul", { class: "labels" }, ...items);
}

/**
 * @param {Page} page
 * @param {Person} person
 */
function rename({ collection, reload }, { name }) {
  const input = h("input", { value: name, required: true, autofocus: true });
  /** @param {boolean} merge */
  async function send(merge) {
    await call("Gallery/RenamePerson", { collection, person: name, newName: input.value.trim(), merge });
    toast(`${merge ? "Merged into" : "Renamed to"} ${input.value.trim()}`);
    reload();
  }
  /** @param {unknown} error */
  function offerMerge(error) {
    if (!hasCode(error, "already_exists")) throw error;
    const question = `${input.value.trim()} is already enrolled. Give them all the faces of ${name}?`;
    ask("Merge two people?", { label: "Merge", action: () => send(true) }, h("p", {}, question));
  }
  ask(
    `Rename ${name}`,
    { label: "Rename", action: () => send(false).catch(offerMerge) },
    field("New name", input),
  );
  input.select();
}

/**
 * @param {Page} page
 * @param {Person} person
 */
function deletePerson({ collection, reload }, { name, faces }) {
  async function action() {
    const { notes } = await call("Gallery/DeletePerson", { collection, person: name, wait: true });
    toast(`Erased ${name}`, notes);
    reload();
  }
  const warning = `This erases their ${count(faces, "face")}, their sightings and the models that saw them. It cannot be undone.`;
  ask(`Delete ${name}?`, { label: "Delete for good", kind: "danger", action }, h("p", {}, warning));
}

/**
 * @param {Page} page
 * @param {Face} face
 * @param {() => void} done
 */
export function deleteFace({ collection }, face, done) {
  async function action() {
    const { notes } = await call("Gallery/DeleteFace", { collection, face: face.id, wait: true });
    toast("Erased the face", notes);
    done();
  }
  const warning = `This cannot be undone. If it is the last face of ${face.person}, they are deleted too.`;
  ask("Delete this face?", { label: "Delete for good", kind: "danger", action }, h("p", {}, warning));
}
