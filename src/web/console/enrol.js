// The enrolment dialog: gathers pictures from files, folders and the webcam, and reports on each.

import { call } from "./api.js";
import { assign, fill, h } from "./dom.js";
import { count, sentence } from "./format.js";
import { chooser, crop, dropZone, droppable, load, snapshot, toBase64, webcam, whole } from "./pictures.js";
import { button, dialog, field, form, toast } from "./widgets.js";

const BATCH_PICTURES = 200;
const BATCH_BYTES = 16 << 20;
const ROWS_SHOWN = 30;
const NAMES_SHOWN = 5;
/** In base64, this is all that a message holds. */
const PICTURE_BYTES = 48 << 20;
const TOO_LARGE = { error: `it is larger than ${PICTURE_BYTES >> 20} MiB`, boxes: [] };

/** @typedef {Picture & {refusal?: {error: string, boxes: Box[]}, preview?: Promise<HTMLElement | undefined>}} Pending */

/**
 * @param {Page} page
 * @param {{name?: string, pictures?: Picture[], done: () => void}} options `done` runs if anything was enrolled.
 */
export function openEnrolment(page, { name = "", pictures = [], done }) {
  /** @type {Pending[]} */
  let pending = [];
  let enrolled = false;
  const closed = new AbortController();

  const person = h("input", { value: name, autofocus: true, autocomplete: "off" });
  const submit = h("button", { class: "primary" });
  const progress = h("progress", { hidden: true, "aria-label": "Enrolling" });
  const list = h("ul", { class: "rows" });
  const source = h("div");
  const whom = h("span");

  /** @param {Pending[]} next */
  function update(next) {
    pending = next;
    const more =
      pending.length > ROWS_SHOWN && h("li", { class: "muted" }, `and ${pending.length - ROWS_SHOWN} more`);
    fill(list, ...pending.slice(0, ROWS_SHOWN).map((picture) => row(picture, replace)), more);
    fill(submit, pending.length > 0 ? `Enrol ${count(pending.length, "picture")}` : "Enrol");
    submit.disabled = pending.length === 0;
    person.required = pending.some(({ folder }) => !folder);
    fill(whom, naming(person.value.trim(), pending));
  }
  /** @param {Picture[]} added */
  const add = (added) =>
    update([
      ...pending,
      ...added.map((picture) => (fits(picture) ? picture : { ...picture, refusal: TOO_LARGE })),
    ]);
  /** @type {(old: Pending, by?: Pending) => void} */
  const replace = (old, by) => update(pending.flatMap((picture) => (picture === old ? (by ?? []) : picture)));

  async function useWebcam() {
    const video = await webcam(closed.signal);
    const take = button("Take a picture", async () => add([await snapshot(video)]), { icon: "camera" });
    fill(source, h("div", { class: "stage" }, video, take));
    take.focus();
  }

  async function send() {
    const totals = { added: 0, known: 0 };
    const notes = new Set();
    const all = batches(pending.filter(fits));
    assign(progress, { hidden: false, max: all.length, value: false });
    try {
      for (const [index, batch] of all.entries()) {
        const answer = await enrol(page, person.value.trim(), batch, index === all.length - 1);
        enrolled = true;
        answer.notes.forEach((note) => notes.add(note));
        const refused = batch.flatMap((picture, position) => {
          const result = answer.results[position];
          if (result?.outcome === "OUTCOME_REFUSED") return { ...picture, refusal: result };
          totals[result?.outcome === "OUTCOME_ADDED" ? "added" : "known"] += 1;
          if (result?.resembles) notes.add(`A picture of ${result.person} resembles ${result.resembles}`);
          return [];
        });
        update([...pending.filter((picture) => !batch.includes(picture)), ...refused]);
        progress.value = index + 1;
        if (closed.signal.aborted) break;
      }
    } finally {
      progress.hidden = true;
    }
    const outcome = `Enrolled ${count(totals.added, "face")}${totals.known ? `; ${totals.known} already there` : ""}`;
    if (totals.added + totals.known > 0) toast(outcome, [...notes].slice(0, 4));
    if (closed.signal.aborted) done();
    else if (pending.length === 0) element.close();
    else throw new Error(`${outcome}. ${count(pending.length, "picture was", "pictures were")} left out:`);
  }

  const zone = dropZone(
    "Drop pictures or folders here",
    chooser("Choose files", add, { multiple: true }),
    chooser("Choose a folder", add, { webkitdirectory: true }),
    button("Use the webcam", useWebcam, { icon: "camera" }),
  );
  fill(source, zone);
  const nameField = field("Name", person, whom);
  person.addEventListener("input", () => fill(whom, naming(person.value.trim(), pending)));
  const element = dialog(
    "Enrol",
    form(submit, send, nameField, source, list, progress, h("footer", {}, submit)),
  );
  droppable(element, add).addEventListener("close", () => {
    closed.abort();
    if (enrolled) done();
  });
  add(pictures);
}

/** @param {Picture} picture */
function fits({ file }) {
  return file.size <= PICTURE_BYTES;
}

/**
 * Says who will be enrolled, since folders can be read in more than one way.
 * @param {string} name
 * @param {Picture[]} pictures
 */
function naming(name, pictures) {
  const folders = [...new Set(pictures.flatMap(({ folder }) => folder ?? []))];
  if (folders.length === 0) return "With a folder for each person, you can leave this empty.";
  if (name) return "All of these will be one person. Leave this empty to name people after their folders.";
  const names = folders.slice(0, NAMES_SHOWN).join(", ") + (folders.length > NAMES_SHOWN ? ", …" : "");
  return `Named after the folders, ${count(folders.length, "person", "people")}: ${names}`;
}

/**
 * @param {Page} page
 * @param {string} person
 * @param {Picture[]} batch
 * @param {boolean} isLast
 */
async function enrol({ collection }, person, batch, isLast) {
  const images = await Promise.all(
    batch.map(async ({ file, folder, box }) => ({
      image: await toBase64(file),
      person: person || folder,
      box,
    })),
  );
  return call("Gallery/Enroll", { collection, images, retrain: isLast ? undefined : "RETRAIN_LATER" });
}

/** @param {Pending[]} pictures */
function batches(pictures) {
  /** @type {Pending[][]} */
  const all = [];
  let bytes = 0;
  for (const picture of pictures) {
    const last = all.at(-1);
    bytes += picture.file.size;
    if (last && last.length < BATCH_PICTURES && bytes <= BATCH_BYTES) {
      last.push(picture);
    } else {
      all.push([picture]);
      bytes = picture.file.size;
    }
  }
  return all;
}

/**
 * A picture that waits to be sent. One that showed several faces offers them to pick from.
 * @param {Pending} picture
 * @param {(old: Pending, by?: Pending) => void} replace
 */
function row(picture, replace) {
  const { file, folder, box, refusal } = picture;
  const frame = h("span", { class: "thumbnail" });
  picture.preview ??= load(file).then((image) => image && crop(image, box ?? whole(image)));
  picture.preview.then((preview) => fill(frame, preview));

  const choices = h("div", { class: "choices" });
  const boxes = refusal?.boxes ?? [];
  async function offerFaces() {
    const image = await load(file);
    for (const [index, box] of boxes.entries()) {
      const label = `Face ${index + 1}`;
      const onclick = () => replace(picture, { file, folder, box });
      choices.append(
        h("button", { type: "button", "aria-label": label, onclick }, image ? crop(image, box) : label),
      );
    }
  }
  if (boxes.length > 1) offerFaces();

  const fault = boxes.length > 1 ? "It shows several faces. Pick one:" : refusal && sentence(refusal.error);
  const title = h("strong", {}, folder ? `${folder}/${file.name}` : file.name);
  return h(
    "li",
    {},
    frame,
    h("div", {}, title, fault && h("small", { class: "warn" }, fault), choices),
    button(`Remove ${file.name}`, () => replace(picture), { kind: "bare", icon: "close" }),
  );
}
