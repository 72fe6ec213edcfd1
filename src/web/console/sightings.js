// The Sightings page: visits to cameras in the last hour, and new ones as they happen.

import { hasCode, pages, stream } from "./api.js";
import { assign, fill, h } from "./dom.js";
import { when } from "./format.js";
import { thumbnail } from "./pictures.js";
import { meter, verdict } from "./plot.js";
import { empty, failed, heading, pause, select } from "./widgets.js";

const HOUR = 3_600_000;
const ROWS_SHOWN = 200;
const RETRY_INTERVAL = 2_000;

/** @param {Page} page */
export async function sightingsPage(page) {
  const state = h("span", { class: "badge", role: "status" });
  const body = h("div", { class: "page" });
  const decision = select(
    [
      ["", "Everybody"],
      ["DECISION_MATCH", "Matches"],
      ["DECISION_UNKNOWN", "Unknown faces"],
    ],
    "",
  );
  let watching = new AbortController();

  function watch() {
    watching.abort();
    watching = new AbortController();
    const signal = AbortSignal.any([page.signal, watching.signal]);
    follow({ ...page, signal }, decision.value || undefined, body, state);
  }
  assign(decision, { "aria-label": "Show", onchange: watch });
  watch();
  return h(
    "div",
    { class: "page" },
    heading("Sightings", "One line for each visit to a camera, newest first.", state, decision),
    body,
  );
}

/**
 * Keeps `body` up to date until the page is left, and picks up where it stopped if the connection drops.
 * @param {Page} page
 * @param {string | undefined} decision
 * @param {HTMLElement} body
 * @param {HTMLElement} state
 */
async function follow(page, decision, body, state) {
  const filter = { collection: page.collection, decision };
  const list = h("ul", { class: "sightings rows card", "aria-label": "Sightings" });
  const command = h("pre", {}, "eigenfaced stream --help");
  const none = empty(
    "sightings",
    "Nothing in the last hour",
    "Visits appear here once a camera sends frames.",
    command,
  );
  /** @type {string | undefined} */
  let after;

  /** @param {Sighting} sighting */
  function add(sighting) {
    if (after !== undefined && BigInt(sighting.cursor) <= BigInt(after)) return;
    after = sighting.cursor;
    list.prepend(row(page, sighting));
    list.children[ROWS_SHOWN]?.remove();
    none.replaceWith(list);
  }

  fill(body, none);
  fill(assign(state, { class: "badge" }), "Connecting");
  while (!page.signal.aborted) {
    const attempt = new AbortController();
    try {
      // Watching starts before listing, so that no visit falls between the two.
      const signal = AbortSignal.any([page.signal, attempt.signal]);
      const events = await stream("Recognition/WatchMatches", { filter, after }, { signal });
      if (after === undefined) (await recent(page, filter)).forEach(add);
      fill(assign(state, { class: "badge match live" }), "Live");
      for await (const { sighting } of events) if (sighting) add(sighting);
    } catch (error) {
      if (page.signal.aborted) return;
      if (hasCode(error, "permission_denied", "invalid_argument", "not_found")) {
        fill(assign(state, { class: "badge" }), "Stopped");
        return void fill(body, failed(error));
      }
    } finally {
      attempt.abort();
    }
    fill(assign(state, { class: "badge unknown" }), "Reconnecting");
    await pause(RETRY_INTERVAL);
  }
}

/**
 * @param {Page} page
 * @param {object} filter
 */
async function recent(page, filter) {
  /** @type {Sighting[]} */
  let newest = [];
  const request = { filter, since: new Date(Date.now() - HOUR), pageSize: 1_000 };
  for await (const { sightings } of pages("Recognition/ListSightings", request, page)) {
    newest = [...newest, ...sightings].slice(-ROWS_SHOWN);
  }
  return newest;
}

/**
 * @param {Page} page
 * @param {Sighting} sighting
 */
function row(page, sighting) {
  const { camera, time, face, distance, threshold } = sighting;
  const { kind, name, word } = verdict(sighting);
  return h(
    "li",
    {},
    thumbnail(page, kind === "match" ? face : ""),
    h(
      "div",
      {},
      h("strong", {}, name),
      h(
        "small",
        {},
        h("bdi", {}, camera),
        " · ",
        h("time", { datetime: time, title: when(time) }, new Date(time).toLocaleTimeString()),
      ),
    ),
    distance !== undefined && meter("Distance", distance, threshold, threshold * 1.5),
    h("span", { class: `badge ${kind}` }, word),
  );
}
