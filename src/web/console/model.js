// The Model page: what the eigenfaces look like, what they keep, and how to train others.

import { call, findCollection, pages } from "./api.js";
import { h } from "./dom.js";
import { count, figure, percent, sentence, when } from "./format.js";
import { png } from "./pictures.js";
import { variancePlot } from "./plot.js";
import { rebuildCard } from "./rebuild.js";
import { historyCard, matcherName, trainingCard } from "./training.js";
import { button, card, heading, needsPeople } from "./widgets.js";

/** With the mean face, these fill whole rows of 4, 6 or 12. */
const EIGENFACES_PER_PAGE = 23;

/** @param {Page} page */
export async function modelPage(page) {
  const { collection } = page;
  if (!(await findCollection(page))?.faces) {
    const none = needsPeople(
      "model",
      "There is no model yet",
      "The daemon trains one as soon as somebody is enrolled.",
    );
    return h("div", { class: "page" }, heading("Model", "The eigenfaces of this collection."), none);
  }
  const { model } = await call("Models/GetModel", { collection }, page);
  const plot = variancePlot(model);
  const [pictures, history] = await Promise.all([eigenfacesCard(page, model), historyCard(page)]);
  const variance = card(
    "Variance",
    "The line is the running total, and each bar one eigenface.",
    plot.element,
  );
  const state = model.pinned ? "pinned, so new faces do not retrain it" : "retrained as the gallery changes";
  return h(
    "div",
    { class: "page" },
    heading("Model", `Trained ${when(model.createTime)} · ${state}`),
    figures(model),
    model.components > 0 && h("div", { class: "pair" }, rebuildCard(page, model, plot.mark), variance),
    pictures,
    h("div", { class: "pair" }, trainingCard(page, model), history),
  );
}

/** @param {Model} model */
function figures(model) {
  const kept = percent(1 - (model.loss[model.components - 1] ?? 0));
  const isClassic = model.settings.matcher === "MATCHER_CLASSIC";
  const tiles = [
    ["Eigenfaces", model.components.toLocaleString(), `Keeping ${kept} of the variance.`],
    ["Trained on", count(model.faces, "face"), `Of ${count(model.people, "person", "people")}.`],
    ["Matcher", matcherName(model), isClassic ? "Compares eigenface weights." : "Ignores the lighting."],
    ["Threshold", figure(model.threshold), sentence(model.thresholdExplanation)],
  ].map(([name, value, detail]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, h("strong", {}, value), h("small", {}, detail))),
  );
  return h("dl", { class: "figures" }, ...tiles);
}

/**
 * @param {Page} page
 * @param {Model} model
 */
async function eigenfacesCard(page, model) {
  const request = { collection: page.collection, model: model.id, pageSize: EIGENFACES_PER_PAGE };
  const source = pages("Models/GetModelImages", request, page);
  const list = h("ul", { class: "eigenfaces" });
  const more = button("Show more", showMore);

  /** @type {(image: string, alt: string, caption: string) => void} */
  const add = (image, alt, caption) =>
    list.append(h("li", {}, h("img", { src: png(image), alt }), h("small", {}, caption)));

  async function showMore() {
    const { done, value } = await source.next();
    more.hidden = done || !value.nextPageToken;
    if (done) return;
    if (list.children.length === 0) add(value.mean, "The mean face", "Mean");
    for (const image of value.eigenfaces) {
      const number = list.children.length;
      add(
        image,
        `Eigenface ${number}`,
        `${number} · ${percent((model.variance[number - 1] ?? 0) / model.totalVariance)}`,
      );
    }
  }
  await showMore();
  return card(
    "Eigenfaces",
    "Every face is the mean face plus some amount of each of these, strongest first.",
    list,
    more,
  );
}
