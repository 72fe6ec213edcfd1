// The Identify page: a photo or the webcam, with a box, a name and the distances for each face.

import { call, hasCode } from "./api.js";
import { fill, h } from "./dom.js";
import { openEnrolment } from "./enrol.js";
import { sentence } from "./format.js";
import { labels } from "./person.js";
import {
  chooser,
  crop,
  dropZone,
  droppable,
  load,
  png,
  snapshot,
  thumbnail,
  webcam,
  whole,
} from "./pictures.js";
import { meter, verdict } from "./plot.js";
import { button, empty, failed, heading, isAbort, needsPeople, pause } from "./widgets.js";

const FRAME_INTERVAL = 250;

/** @typedef {HTMLImageElement | HTMLVideoElement} Source */

/** @param {Page} page */
export async function identifyPage(page) {
  const stage = h("div", { class: "stage" }, dropZone("Drop a photo here, or paste one"));
  const results = h("section", { class: "results", "aria-label": "Results", "aria-live": "polite" });
  fill(
    results,
    empty("identify", "Who is this?", "Each face gets a name only if it is nearer than the threshold."),
  );
  let attempt = new AbortController();

  /**
   * Runs one identification, in place of any before it.
   * @param {(page: Page) => Promise<void>} work
   */
  async function begin(work) {
    attempt.abort();
    attempt = new AbortController();
    try {
      await work({ ...page, signal: AbortSignal.any([page.signal, attempt.signal]) });
    } catch (error) {
      if (hasCode(error, "not_found"))
        fill(
          results,
          needsPeople("people", "Nobody is enrolled yet", "This collection is made by its first enrolment."),
        );
      else if (!isAbort(error)) fill(results, failed(error));
    }
  }

  /** @param {Picture[]} pictures */
  function usePhoto([picture]) {
    if (!picture) return;
    begin(async (current) => {
      const image = await load(picture.file);
      current.signal.throwIfAborted();
      const boxes = h("div", { class: "boxes" });
      fill(stage, image ? frame(image, boxes) : dropZone(`This browser cannot show ${picture.file.name}`));
      fill(results, h("progress", { "aria-label": "Identifying" })).ariaLive = "polite";
      const answer = await identify(current, picture);
      /** @param {IdentifiedFace} face */
      const enrol = ({ box }) =>
        openEnrolment(page, { pictures: [{ ...picture, box }], done: () => usePhoto([picture]) });
      if (image) fill(boxes, ...outlines(answer.faces, image));
      fill(results, ...describe(current, answer, image, enrol));
      if (!image) showChip(current, picture, stage);
    });
  }

  function useWebcam() {
    begin(async (current) => {
      const video = await webcam(current.signal);
      const boxes = h("div", { class: "boxes" });
      const take = button("Take a picture", async () => usePhoto([await snapshot(video)]), {
        icon: "camera",
      });
      fill(stage, frame(video, boxes), take);
      take.focus();
      results.ariaLive = "off";
      for (;;) {
        const interval = pause(FRAME_INTERVAL);
        // A dark first frame is refused, and is no reason to stop.
        const answer = await identify(current, await snapshot(video)).catch((error) => {
          if (hasCode(error, "invalid_argument")) return { faces: [], notes: [error.message] };
          throw error;
        });
        fill(boxes, ...outlines(answer.faces, video));
        fill(results, ...describe(current, answer, video));
        await interval;
      }
    });
  }

  /** @param {ClipboardEvent} event */
  const paste = (event) => usePhoto([...(event.clipboardData?.files ?? [])].map((file) => ({ file })));
  document.addEventListener("paste", paste, { signal: page.signal });

  const actions = [
    chooser("Choose a photo", usePhoto),
    button("Use the webcam", useWebcam, { icon: "camera" }),
  ];
  const header = heading("Identify", "Pictures sent from here are not stored.", ...actions);
  return droppable(
    h("div", { class: "page" }, header, h("div", { class: "identify" }, stage, results)),
    usePhoto,
  );
}

/**
 * @param {Page} page
 * @param {Picture} picture
 */
function identify({ collection, signal }, { file }) {
  return call("Recognition/Identify", { collection }, { signal, image: file });
}

/**
 * Stands in for a picture that the browser cannot show, if the daemon has a chip to give.
 * @param {Page} page
 * @param {Picture} picture
 * @param {HTMLElement} stage
 */
function showChip({ collection, signal }, { file }, stage) {
  call("Recognition/Project", { collection, includeChip: true }, { signal, image: file })
    .then(async ({ chip }) => {
      const image = h("img", { src: png(chip), alt: "" });
      await image.decode();
      fill(stage, frame(image));
    })
    .catch(() => {});
}

/**
 * @param {Source} source
 * @param {HTMLElement} [boxes]
 */
function frame(source, boxes) {
  const { width, height } = whole(source);
  return h("div", { class: "frame", "--aspect": width / height, "--pixels": `${width}px` }, source, boxes);
}

/**
 * @param {IdentifiedFace[]} faces
 * @param {Source} source
 */
function outlines(faces, source) {
  const picture = whole(source);
  return faces.map((face) => {
    const { x, y, width, height } = face.box ?? picture;
    const { kind, name } = verdict(face);
    const across = { "--x": x / picture.width, "--width": width / picture.width };
    const down = { "--y": y / picture.height, "--height": height / picture.height };
    return h("div", { class: `box ${kind}`, ...across, ...down }, h("span", {}, name));
  });
}

/**
 * @param {Page} page
 * @param {Answers["Recognition/Identify"]} answer
 * @param {Source | undefined} source
 * @param {(face: IdentifiedFace) => void} [enrol] Left out for live frames, which also get no thumbnails.
 */
function describe(page, { faces, notes }, source, enrol) {
  const advice = notes.map(sentence);
  if (faces.length === 0) {
    return [
      empty(
        "search",
        "No face found",
        advice.join(" ") || "Try a picture where a face is larger, and seen from the front.",
      ),
    ];
  }
  const cards = faces.map((face) => {
    const { kind, name, word } = verdict(face);
    const scale = Math.max(face.threshold * 1.25, ...face.candidates.map(({ distance }) => distance * 1.05));
    const candidates = face.candidates.map(({ person, distance, face: id }) =>
      h("li", {}, enrol && thumbnail(page, id), meter(person, distance, face.threshold, scale)),
    );
    const portrait = source && h("span", { class: "thumbnail" }, crop(source, face.box ?? whole(source)));
    const canEnrol = enrol && face.decision === "DECISION_UNKNOWN";
    return h(
      "article",
      { class: "card" },
      h(
        "div",
        { class: "verdict" },
        portrait,
        h("h2", { dir: "auto" }, name),
        h("span", { class: `badge ${kind}` }, word),
      ),
      labels(face.labels),
      candidates.length > 0 && h("ul", { class: "candidates" }, ...candidates),
      canEnrol && button("Enrol this face", () => enrol(face), { icon: "plus" }),
    );
  });
  const summary = "The mark on each bar is the threshold. A match needs a shorter distance.";
  return [...cards, ...[...advice, summary].map((text) => h("p", { class: "muted" }, text))];
}
