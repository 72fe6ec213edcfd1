// The console's frame: who is signed in, which collection is chosen, and which page is shown.

import { hasCode, pages, session } from "./api.js";
import { assign, fill, h, icon } from "./dom.js";
import { identifyPage } from "./identify.js";
import { modelPage } from "./model.js";
import { peoplePage } from "./people.js";
import { sightingsPage } from "./sightings.js";
import { redeemLink, signInPage, signOut } from "./signin.js";
import { ask, button, failed, field, select, toast } from "./widgets.js";

/** @typedef {{id: import("./dom.js").Icon, title: string, draw: (page: Page) => Promise<HTMLElement>}} Route */

/** @type {[Route, ...Route[]]} */
const ROUTES = [
  { id: "people", title: "People", draw: peoplePage },
  { id: "identify", title: "Identify", draw: identifyPage },
  { id: "model", title: "Model", draw: modelPage },
  { id: "sightings", title: "Sightings", draw: sightingsPage },
];
const COLLECTION = "eigenfaced.collection";
const THEME = "eigenfaced.theme";

const app = document.getElementById("app") ?? document.body;
let visit = new AbortController();

/** Ends the calls, the webcam and the dialogs of the page that is shown. */
function leave() {
  visit.abort();
  visit = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  return visit.signal;
}

async function navigate() {
  const problem = await redeemLink();
  if (!session.token()) return showSignIn(problem);
  if (problem) toast(problem, [], "bad");
  await show();
  scrollTo(0, 0);
}

/** @param {string} problem */
function showSignIn(problem) {
  leave();
  document.title = "Sign in · eigenfaced";
  fill(app, signInPage(problem, show));
}

async function show() {
  if (!session.token()) return;
  const signal = leave();
  const route = ROUTES.find(({ id }) => location.hash === `#${id}`) ?? ROUTES[0];
  app.classList.add("loading");

  /** @type {string[] | undefined} */
  const names = await collectionNames(signal).catch((error) =>
    hasCode(error, "permission_denied") ? undefined : [],
  );
  // A token that may list nothing is for identifying.
  if (!names && !location.hash) return location.replace("#identify");
  const collection =
    sessionStorage.getItem(COLLECTION) ??
    (names?.includes("default") ? "default" : (names?.[0] ?? "default"));
  const page = { collection, signal, reload: () => void (signal.aborted || show()) };
  const content = await route.draw(page).catch((error) => failed(error, button("Try again", show)));
  if (signal.aborted) return;

  document.title = `${route.title} · eigenfaced`;
  app.classList.remove("loading");
  // The arrow keys go through the collections one change at a time.
  const focus = document.activeElement?.matches(".collection select") ? ".collection select" : "h1";
  fill(app, topBar(route, collectionChooser(collection, names ?? [])), h("main", {}, content));
  /** @type {HTMLElement | null} */ (app.querySelector(focus))?.focus({ preventScroll: true });
}

/** @param {AbortSignal} signal */
async function collectionNames(signal) {
  const names = [];
  for await (const { collections } of pages("Gallery/ListCollections", { pageSize: 1_000 }, { signal })) {
    names.push(...collections.map(({ name }) => name));
  }
  return names;
}

/**
 * @param {string} chosen
 * @param {string[]} names
 */
function collectionChooser(chosen, names) {
  /** @param {string} name */
  function choose(name) {
    sessionStorage.setItem(COLLECTION, name);
    show();
  }
  function askForName() {
    const input = h("input", { required: true, autofocus: true, pattern: ".*\\S.*" });
    const answer = { label: "Open", action: () => choose(input.value.trim()) };
    ask(
      "Another collection",
      answer,
      field("Name", input, "A new collection is made by its first enrolment."),
    );
  }
  const menu = select(
    [...new Set([...names, chosen])].map((name) => [name, name]),
    chosen,
  );
  assign(menu, { "aria-label": "Collection", title: "Collection", onchange: () => choose(menu.value) });
  return h(
    "div",
    { class: "collection" },
    menu,
    button("Another collection", askForName, { kind: "bare", icon: "plus" }),
  );
}

/**
 * @param {Route} current
 * @param {HTMLElement} chooser
 */
function topBar(current, chooser) {
  const links = ROUTES.map(({ id, title }) =>
    h("a", { href: `#${id}`, "aria-current": id === current.id && "page" }, icon(id), title),
  );
  const logo = h("img", { src: "console/icon.svg", alt: "", width: 28, height: 28 });
  return h(
    "header",
    { class: "top-bar" },
    h("span", { class: "brand" }, logo, h("span", {}, "eigenfaced")),
    h("nav", { "aria-label": "Pages" }, ...links),
    chooser,
    button("Switch between light and dark", switchTheme, { kind: "bare", icon: "theme" }),
    button("Sign out", () => signOut().then(() => showSignIn("")), { kind: "bare", icon: "signOut" }),
  );
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (localStorage.getItem(THEME) && localStorage.getItem(THEME) !== system) localStorage.removeItem(THEME);
  else localStorage.setItem(THEME, system === "dark" ? "light" : "dark");
  applyTheme();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

session.onRefused = () => {
  if (!session.token()) return;
  session.end();
  showSignIn("Your session has ended.");
};
addEventListener("hashchange", navigate);
// A file dropped beside its target would otherwise replace the console.
for (const type of /** @type {const} */ (["dragover", "drop"])) {
  addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}
applyTheme();
navigate();
