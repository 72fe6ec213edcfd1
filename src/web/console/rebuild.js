// The slider that rebuilds a face from more and more components.

import { call } from "./api.js";
import { assign, fill, h } from "./dom.js";
import { count, explain, percent } from "./format.js";
import { chooser, droppable, png, toFile } from "./pictures.js";
import { button, card, isAbort } from "./widgets.js";

/**
 * @param {Page} page
 * @param {Model} model
 * @param {(components: number) => void} moved
 */
export function rebuildCard(page, model, moved) {
  const { collection, signal } = page;
  const shape = { class: "thumbnail", "--aspect": model.layout.width / model.layout.height };
  const [original, rebuilt] = [h("span", shape), h("span", shape)];
  const caption = h("figcaption", {}, "Rebuilt");
  const status = h("p", { class: "muted" });
  const start = Math.ceil(model.components / 4);
  const slider = h("input", {
    type: "range",
    max: model.components,
    value: start,
    disabled: true,
    "aria-label": "Components",
  });

  /** @type {Answers["Recognition/Project"] | undefined} */
  let projection;
  let drawing = false;

  /** One call at a time, and then again if the slider or the face has changed meanwhile. */
  async function draw() {
    moved(slider.valueAsNumber);
    if (drawing || !projection) return;
    const [face, components] = [projection, slider.valueAsNumber];
    const weights = { model: face.model, values: face.weights, tone: face.tone };
    drawing = true;
    try {
      const answer = await call("Recognition/Reconstruct", { collection, weights, components }, page);
      const image = h("img", { src: png(answer.png), alt: "The rebuilt face" });
      await image.decode();
      fill(rebuilt, image);
      fill(caption, components === 0 ? "The mean face" : count(components, "component"));
      fill(
        status,
        `That explains ${percent(explained(face, components))} of how this face differs from the mean.`,
      );
    } finally {
      drawing = false;
    }
    if (face !== projection || components !== slider.valueAsNumber) await draw();
  }

  /** @param {Blob} image */
  async function use(image) {
    projection = await call("Recognition/Project", { collection, includeChip: true }, { signal, image });
    fill(original, h("img", { src: png(projection.chip), alt: "The original face" }));
    assign(slider, { disabled: false, max: projection.weights.length });
    await draw();
  }

  /** @param {unknown} error */
  const fail = (error) => isAbort(error) || fill(status, explain(error));
  /** @param {Picture[]} pictures */
  const usePhoto = ([picture]) => picture && use(picture.file).catch(fail);
  let turn = 0;
  const useEnrolled = () => enrolledFace(page, model.layout, turn++).then(use).catch(fail);

  slider.addEventListener("input", () => draw().catch(fail));
  useEnrolled();
  const element = card(
    "Rebuild a face",
    "Slide from the mean face to every component.",
    h(
      "div",
      { class: "rebuild" },
      h("figure", {}, original, h("figcaption", {}, "Original")),
      h("figure", {}, rebuilt, caption),
    ),
    slider,
    status,
    h("div", { class: "actions" }, button("Next person", useEnrolled), chooser("Choose a photo", usePhoto)),
  );
  return droppable(element, usePhoto);
}

/**
 * The basis is orthonormal, so squared weights and the squared residual add up to the whole difference.
 * @param {Answers["Recognition/Project"]} projection
 * @param {number} components
 */
function explained({ weights, residual }, components) {
  /** @param {number[]} values */
  const energy = (values) => values.reduce((sum, value) => sum + value * value, 0);
  return energy(weights.slice(0, components)) / energy([...weights, residual]) || 0;
}

/**
 * One person's chip, as a picture to project. The detector needs some room around a face.
 * @param {Page} page
 * @param {Layout} layout
 * @param {number} turn
 */
async function enrolledFace(page, { framing, width, height }, turn) {
  const { collection } = page;
  const { people } = await call("Gallery/ListPeople", { collection }, page);
  const { chip } = await call(
    "Gallery/GetFace",
    { collection, face: people[turn % people.length]?.firstFace },
    page,
  );
  const bytes = new Blob([Uint8Array.from(atob(chip), (char) => char.charCodeAt(0))]);
  if (framing === "FRAMING_WHOLE") return bytes;

  const canvas = h("canvas", { width: 2 * width, height: 2 * height });
  const [context, image] = [canvas.getContext("2d"), await createImageBitmap(bytes)];
  context?.drawImage(image, 0, 0, 1, 1, 0, 0, canvas.width, canvas.height);
  context?.drawImage(image, Math.floor(width / 2), Math.floor(height / 2));
  return toFile(canvas, "chip", "image/png");
}
