// The People page: everybody in the collection, a page at a time, and the faces that may be mislabelled.

import { call, findCollection, pages } from "./api.js";
import { assign, fill, h, icon } from "./dom.js";
import { openEnrolment } from "./enrol.js";
import { count } from "./format.js";
import { deleteFace, openPerson } from "./person.js";
import { droppable, thumbnail } from "./pictures.js";
import { ask, button, card, empty, failed, heading, isAbort, pause, report, toast } from "./widgets.js";

const PAGE_SIZE = 48;
const MISLABELS_SHOWN = 12;
/** Looking for mislabels costs a search for each face, so past this many it waits to be asked. */
const FACES_CHECKED_UNASKED = 5_000;

/** Where the user was, so that changing a person does not lose their place. `tokens` lead to the page shown. */
const START = { collection: "", search: "", tokens: [""], reviewing: false };
let place = START;

/** @param {Page} page */
export async function peoplePage(page) {
  const collection = await findCollection(page);
  /** @param {Picture[]} pictures */
  const enrol = (pictures) => openEnrolment(page, { pictures, done: page.reload });
  const enrolButton = () => button("Enrol", () => enrol([]), { kind: "primary", icon: "plus" });
  const root = droppable(h("div", { class: "page" }), enrol);

  if (!collection?.people) {
    const advice =
      "Enrol a few pictures of each person. You can drop them here, or a folder for each person.";
    const nobody = empty("people", "Nobody is enrolled yet", advice, enrolButton());
    return fill(root, heading("People", "Everybody whom this collection can recognise."), nobody);
  }

  if (place.collection !== page.collection) place = { ...START, collection: page.collection };
  const list = h("div", { class: "page" });
  const search = h("input", {
    type: "search",
    placeholder: "Name or label",
    "aria-label": "Search",
  });
  search.value = place.search;
  let listing = new AbortController();

  async function showList(delay = 0) {
    listing.abort();
    listing = new AbortController();
    const signal = AbortSignal.any([page.signal, listing.signal]);
    try {
      if (delay > 0) await pause(delay);
      fill(list, ...(await people({ ...page, signal }, turn)));
    } catch (error) {
      if (!isAbort(error)) fill(list, failed(error, button("Try again", showList)));
    }
  }
  /** @param {string[]} tokens */
  async function turn(tokens) {
    place.tokens = tokens;
    await showList();
    list.querySelector("button")?.focus();
  }
  search.addEventListener("input", () => {
    Object.assign(place, { search: search.value, tokens: [""] });
    showList(150);
  });

  const mislabels = h("div", { hidden: true });
  async function check() {
    const section = await findMislabels(page);
    fill(mislabels, section).hidden = !section;
    if (!section && place.reviewing) toast("No face looks mislabelled");
    place.reviewing &&= section !== undefined;
  }
  function review() {
    place.reviewing = true;
    return check();
  }
  const isLarge = collection.faces > FACES_CHECKED_UNASKED;
  if (!isLarge || place.reviewing) check().catch(report);
  await showList();

  const { framing, width, height } = collection.layout;
  const chips = `${framing === "FRAMING_WHOLE" ? "whole pictures" : "detected faces"} at ${width}×${height}`;
  const summary = [count(collection.people, "person", "people"), count(collection.faces, "face"), chips].join(
    " · ",
  );
  const searchBox = h("div", { class: "search" }, icon("search"), search);
  return fill(
    root,
    heading("People", summary, searchBox, isLarge && button("Find mislabels", review), enrolButton()),
    mislabels,
    list,
  );
}

/**
 * @param {Page} page
 * @param {(tokens: string[]) => unknown} turn
 * @returns {Promise<Child[]>}
 */
async function people(page, turn) {
  const { collection, search, tokens } = place;
  const request = { collection, search: search.trim(), pageSize: PAGE_SIZE, pageToken: tokens.at(-1) };
  const { people, nextPageToken } = await call("Gallery/ListPeople", request, page);
  if (people.length === 0 && tokens.length === 1 && !nextPageToken) {
    return [empty("search", "Nobody found", `No name or label contains “${search}”.`)];
  }
  const tiles = people.map((person) => {
    const caption = [h("strong", { dir: "auto" }, person.name), h("small", {}, count(person.faces, "face"))];
    const onclick = () => openPerson(page, person);
    return h(
      "li",
      {},
      h("button", { title: person.name, onclick }, thumbnail(page, person.firstFace), ...caption),
    );
  });
  const pager = h(
    "nav",
    { class: "pager", "aria-label": "More people" },
    assign(
      button("Previous", () => turn(tokens.slice(0, -1))),
      { disabled: tokens.length === 1 },
    ),
    h("span", {}, `Page ${tokens.length}`),
    assign(
      button("Next", () => turn([...tokens, nextPageToken])),
      { disabled: !nextPageToken },
    ),
  );
  return [h("ul", { class: "people" }, ...tiles), (tokens.length > 1 || nextPageToken !== "") && pager];
}

/** @param {Page} page */
async function findMislabels(page) {
  /** @type {Face[]} */
  const faces = [];
  for await (const found of pages(
    "Gallery/ListFaces",
    { collection: page.collection, mislabelled: true },
    page,
  )) {
    faces.push(...found.faces);
    if (faces.length > MISLABELS_SHOWN) break;
  }
  if (faces.length === 0) return undefined;
  const amount =
    faces.length > MISLABELS_SHOWN ? `More than ${MISLABELS_SHOWN} faces` : count(faces.length, "face");
  const rows = faces.slice(0, MISLABELS_SHOWN).map((face) => mislabel(page, face));
  const list = h("ul", { class: "rows" }, ...rows);
  /** @param {ToggleEvent} event */
  const ontoggle = ({ newState }) => (place.reviewing = newState === "open");
  return h(
    "details",
    { class: "mislabels", open: place.reviewing, ontoggle },
    h("summary", {}, icon("alert"), `${amount} may be mislabelled`),
    card("Likely mislabels", "Each face is beside the person that it is nearer to than to its own.", list),
  );
}

/**
 * @param {Page} page
 * @param {Face} face
 */
function mislabel(page, face) {
  async function move() {
    await call("Gallery/MoveFace", { collection: page.collection, face: face.id, person: face.resembles });
    toast(`Moved the face to ${face.resembles}`);
    page.reload();
  }
  const question = h("p", {}, `The face goes from ${face.person} to ${face.resembles}.`);
  const other = thumbnail(page, "");
  call("Gallery/GetPerson", { collection: page.collection, person: face.resembles }, page).then(
    ({ person }) => other.replaceWith(thumbnail(page, person.firstFace)),
    report,
  );
  return h(
    "li",
    {},
    thumbnail(page, face.id),
    other,
    h("div", {}, h("strong", {}, face.person), h("small", {}, "resembles ", h("bdi", {}, face.resembles))),
    button("Move", () => ask("Move this face?", { label: "Move", action: move }, question)),
    button("Delete face", () => deleteFace(page, face, page.reload), { kind: "bare", icon: "trash" }),
  );
}
