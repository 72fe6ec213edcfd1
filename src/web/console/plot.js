// Numbers as pictures: a distance against its threshold, and the variance that the eigenfaces keep.

import { assign, fill, h, svg } from "./dom.js";
import { count, figure, percent } from "./format.js";

/**
 * How a decision is shown.
 * @param {{decision: string, person: string}} face
 */
export function verdict({ decision, person }) {
  if (decision === "DECISION_MATCH") return { kind: "match", name: person, word: "Match" };
  return {
    kind: "unknown",
    name: decision === "DECISION_UNKNOWN" ? "Unknown" : "Not a face",
    word: "No match",
  };
}

/**
 * @param {string} label
 * @param {number} distance
 * @param {number} threshold
 * @param {number} scale The distance that fills the bar.
 */
export function meter(label, distance, threshold, scale) {
  const within = distance < threshold;
  const shares = { "--value": Math.min(distance / scale, 1) || 0, "--mark": threshold / scale || 0 };
  const comparison = h(
    "small",
    {},
    h("b", {}, figure(distance)),
    ` ${within ? "<" : "≥"} ${figure(threshold)}`,
  );
  return h(
    "div",
    { class: within ? "meter match" : "meter" },
    h("bdi", {}, label),
    comparison,
    h("i", shares),
  );
}

/**
 * The variance kept by the first k components, over each one's own share. `mark` points at one k.
 * @param {Model} model
 */
export function variancePlot({ variance, loss, totalVariance, components }) {
  // The drawing is a unit square that CSS stretches, so the labels are HTML and keep their size.
  const length = loss.length;
  /** @param {number} k */
  const kept = (k) => 1 - (loss[k - 1] ?? 1);
  const curve = `M0 1${loss.map((lost, index) => `L${(index + 1) / length} ${lost}`).join("")}`;
  const bars = variance.map(
    (value, index) => `M${(index + 0.1) / length} 1v${-value / totalVariance}h${0.8 / length}V1z`,
  );
  const drawing = svg(
    "svg",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "grid", d: "M0 0H1M0 .25H1M0 .5H1M0 .75H1M0 1H1" }),
    svg("path", { class: "area", d: `${curve}V1z` }),
    svg("path", { class: "bars", d: bars.join("") }),
    svg("path", { class: "curve", d: curve }),
  );
  const marker = h("i");
  const caption = h("figcaption");
  let marked = components;

  /** @param {number} k */
  function point(k) {
    assign(marker, { "--x": k / length, "--y": kept(k) });
    fill(caption, h("b", {}, percent(kept(k))), ` of the variance is kept by ${count(k, "component")}`);
  }
  /** @param {PointerEvent} event */
  function onpointermove({ clientX }) {
    const { left, width } = drawing.getBoundingClientRect();
    point(Math.max(0, Math.min(length, Math.round(((clientX - left) / width) * length))));
  }
  /** @type {(name: string, ticks: string[]) => HTMLElement} */
  const axis = (name, ticks) =>
    h("div", { class: name, "aria-hidden": "true" }, ...ticks.map((tick) => h("span", {}, tick)));

  const element = h(
    "figure",
    { class: "plot" },
    axis("y", [1, 0.75, 0.5, 0.25, 0].map(percent)),
    h("div", { class: "drawing", onpointermove, onpointerleave: () => point(marked) }, drawing, marker),
    axis("x", ["0", "components", String(length)]),
    caption,
  );
  point(marked);
  return { element, mark: /** @param {number} k */ (k) => point((marked = k)) };
}
