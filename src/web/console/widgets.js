// The controls that every page is built from.

import { hasCode } from "./api.js";
import { assign, fill, h, icon } from "./dom.js";
import { explain, sentence } from "./format.js";

/** @import { Icon } from "./dom.js" */

/**
 * A button that ignores presses while its action runs, and reports a failure.
 * @param {string} label
 * @param {() => unknown} action
 * @param {{kind?: "primary" | "danger" | "bare", icon?: Icon}} options A bare button shows its icon alone.
 */
export function button(label, action, { kind, icon: name } = {}) {
  const title = kind === "bare" && label;
  const onclick = () => whileBusy(element, action);
  const attributes = { type: "button", class: kind, title, "aria-label": title, onclick };
  /** @type {HTMLButtonElement} */
  const element = h("button", attributes, name && icon(name), !title && label);
  return element;
}

/**
 * A form whose `submit` button ignores presses while the action runs.
 * @param {HTMLButtonElement} submit
 * @param {() => unknown} action
 * @param {...Child} children
 */
export function form(submit, action, ...children) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(submit, action);
  };
  return h("form", { onsubmit }, ...children);
}

/**
 * Does not disable the control, which would lose the keyboard's place.
 * @param {HTMLElement} control
 * @param {() => unknown} action
 */
async function whileBusy(control, action) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  control.closest("dialog")?.querySelector(".fault")?.replaceChildren();
  try {
    await action();
  } catch (error) {
    report(error);
  } finally {
    control.removeAttribute("aria-busy");
  }
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string | HTMLElement} [hint]
 */
export function field(label, control, hint) {
  const labelled = h("label", {}, h("span", {}, label), control);
  return h("div", { class: "field" }, labelled, hint && h("small", {}, hint));
}

/**
 * @param {string[][]} options Each is a value and its label.
 * @param {string} chosen
 */
export function select(options, chosen) {
  return h(
    "select",
    {},
    ...options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/**
 * @param {string} title
 * @param {string} subtitle
 * @param {...Child} actions
 */
export function heading(title, subtitle, ...actions) {
  const text = h("div", {}, h("h1", { tabindex: -1 }, title), h("p", {}, subtitle));
  return h("header", { class: "heading" }, text, h("div", { class: "actions" }, ...actions));
}

/**
 * @param {string} title
 * @param {string} subtitle
 * @param {...Child} children
 */
export function card(title, subtitle, ...children) {
  const header = h("header", {}, h("h2", {}, title), h("p", {}, subtitle));
  return h("section", { class: "card", "aria-label": title }, header, ...children);
}

/**
 * What stands where there is nothing to show, and says what to do about it.
 * @param {Icon} name
 * @param {string} title
 * @param {string} advice
 * @param {...Child} actions
 */
export function empty(name, title, advice, ...actions) {
  return h("div", { class: "empty" }, icon(name), h("h2", {}, title), h("p", {}, advice), ...actions);
}

/**
 * @param {Icon} name
 * @param {string} title
 * @param {string} advice
 */
export function needsPeople(name, title, advice) {
  return empty(name, title, advice, h("a", { class: "button primary", href: "#people" }, "Go to People"));
}

/**
 * What stands in place of something that failed to load.
 * @param {unknown} error
 * @param {...Child} actions
 */
export function failed(error, ...actions) {
  const title = hasCode(error, "permission_denied") ? "This token may not see that" : "That did not work";
  return assign(empty("alert", title, explain(error), ...actions), { role: "alert" });
}

/**
 * Opens a modal dialog, which is gone once it closes.
 * @param {string} title
 * @param {...Child} children
 */
export function dialog(title, ...children) {
  const close = button("Close", () => element.close(), { kind: "bare", icon: "close" });
  const header = h("header", {}, h("h2", {}, title), close);
  const fault = h("p", { class: "fault", role: "alert" });
  /** @type {HTMLDialogElement} */
  const element = h(
    "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    header,
    fault,
    ...children,
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * A dialog that asks before an action, and stays open if the action fails.
 * @param {string} title
 * @param {{label: string, kind?: "danger", action: () => unknown}} answer
 * @param {...Child} children
 */
export function ask(title, { label, kind, action }, ...children) {
  const submit = h("button", { class: kind ?? "primary" }, label);
  const cancel = assign(
    button("Cancel", () => element.close()),
    { autofocus: true },
  );
  const act = async () => {
    await action();
    element.close();
  };
  /** @type {HTMLDialogElement} */
  const element = dialog(title, form(submit, act, ...children, h("footer", {}, cancel, submit)));
}

/**
 * @param {string} text
 * @param {string[]} notes
 * @param {"bad"} [kind]
 */
export function toast(text, notes = [], kind) {
  const lines = notes.map((note) => h("p", {}, sentence(note)));
  /** @type {HTMLElement} */
  const element = h("div", { class: kind, onclick: () => element.remove() }, h("strong", {}, text), ...lines);
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), 4_000 + 40 * (element.textContent?.length ?? 0));
}

/**
 * Shows a failure where the user is looking. Work that the user called off is no failure.
 * @param {unknown} error
 */
export function report(error) {
  if (isAbort(error)) return;
  const fault = [...document.querySelectorAll("dialog[open] .fault")].at(-1);
  if (fault) fill(fault, explain(error)).scrollIntoView({ block: "nearest" });
  else toast(explain(error), [], "bad");
}

/** @param {unknown} error */
export function isAbort(error) {
  return error instanceof DOMException && error.name === "AbortError";
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
