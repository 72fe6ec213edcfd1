// Builds elements. Text only ever becomes a text node, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(assign(document.createElement(tag), attributes), ...children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return fill(assign(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

/**
 * A function is a listener, and a name that starts with `--` is a CSS property.
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Attributes} attributes
 */
export function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

const ICONS = {
  alert: "M12 4 3 19.5h18zM12 10v4.5M12 17v.01",
  camera: "M3.5 8H7l2-3h6l2 3h3.5v11h-17zM15.5 13a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0",
  close: "m6 6 12 12M18 6 6 18",
  folder: "M3.5 5.5h6l2 2.5h9v11h-17z",
  identify: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M9.5 9.5v1M14.5 9.5v1M9 14.5q3 2.5 6 0",
  model: "m12 4 9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  people:
    "M13 8a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0M3 20a6.5 6 0 0 1 13 0M16.5 5a3.5 3.5 0 0 1 0 6M18 14.5q3 1.5 3 5.5",
  picture: "M4 5h16v14H4zM4 16l5-5 4 4 2.5-2.5L20 17M15.5 9v.01",
  plus: "M12 5v14M5 12h14",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5 20 20",
  sightings: "M2.5 12Q6 5.5 12 5.5t9.5 6.5Q18 18.5 12 18.5T2.5 12M15 12a3 3 0 1 1-6 0 3 3 0 0 1 6 0",
  signOut: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  theme: "M20 12a8 8 0 1 1-16 0 8 8 0 0 1 16 0M12 4v16M12 8l5-2M12 12l7-3M12 16l8-3.5",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: ICONS[name] }),
  );
}
