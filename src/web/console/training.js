// Replacing the model: by training a new one, or by going back to one that is kept.

import { call, stream } from "./api.js";
import { assign, fill, h } from "./dom.js";
import { count, when } from "./format.js";
import { ask, button, card, field, form, select, toast } from "./widgets.js";

/** @param {Model} model */
export function matcherName({ settings }) {
  return settings.matcher === "MATCHER_CLASSIC" ? "Classic" : "Robust";
}

/**
 * @param {Page} page
 * @param {Model} model
 */
export function trainingCard(page, { settings }) {
  const matcher = select(
    [
      ["MATCHER_ROBUST", "Robust"],
      ["MATCHER_CLASSIC", "Classic"],
    ],
    settings.matcher,
  );
  const standardize = select(
    [
      ["STANDARDIZE_NONE", "Nothing"],
      ["STANDARDIZE_IMAGE", "Each image"],
      ["STANDARDIZE_PIXEL", "Each pixel"],
    ],
    settings.standardize,
  );
  const components = h("input", { type: "number", min: 1, placeholder: "As before" });
  const rate = h("input", { type: "number", min: 0, max: 100, step: "any", placeholder: "As before" });
  const submit = h("button", { class: "primary" }, "Retrain");

  let cancelled = new AbortController();
  const bar = h("progress", { "aria-label": "Training" });
  const stage = h("small", { role: "status" });
  const progress = h(
    "div",
    { class: "training", hidden: true },
    h("div", {}, stage, bar),
    button("Cancel", () => cancelled.abort()),
  );

  async function train() {
    const changes = {
      matcher: matcher.value,
      standardize: standardize.value,
      components: components.value ? components.valueAsNumber : undefined,
      falseMatchRate: rate.value ? rate.valueAsNumber / 100 : undefined,
    };
    cancelled = new AbortController();
    assign(bar, { value: false });
    fill(stage, "Starting");
    progress.hidden = false;
    try {
      // Leaving the page does not call the training off; only Cancel does.
      for await (const event of await stream(
        "Models/Train",
        { collection: page.collection, settings: changes },
        cancelled,
      )) {
        if (event.progress) {
          bar.value = event.progress.fraction;
          fill(stage, event.progress.stage);
        }
        if (event.result) toast("Trained a new model", event.result.notes);
      }
      page.reload();
    } finally {
      progress.hidden = true;
    }
  }

  const fields = h(
    "div",
    { class: "fields" },
    field("Matcher", matcher),
    field("Standardise", standardize),
    field("Components", components),
    field("Strangers let in, %", rate),
  );
  const body = form(submit, train, fields, progress, h("div", { class: "actions" }, submit));
  return card("Retrain", "Identification goes on meanwhile, and these settings are kept.", body);
}

/** @param {Page} page */
export async function historyCard(page) {
  const { collection } = page;
  const { models } = await call("Models/ListModels", { collection }, page);

  /** @param {Model} model */
  function rollBack({ id, createTime }) {
    async function action() {
      toast("Rolled back", (await call("Models/Rollback", { collection, model: id })).notes);
      page.reload();
    }
    const effect = `The model of ${when(createTime)} is used again, and stays until you retrain or erase somebody.`;
    ask("Roll back?", { label: "Roll back", action }, h("p", {}, effect));
  }

  const rows = models.map((model) => {
    const summary = [
      matcherName(model),
      count(model.components, "component"),
      count(model.faces, "face"),
    ].join(" · ");
    return h(
      "li",
      {},
      h("div", {}, h("strong", { title: model.id }, when(model.createTime)), h("small", {}, summary)),
      model.current
        ? h("span", { class: "badge match" }, "Current")
        : button("Roll back", () => rollBack(model)),
    );
  });
  return card(
    "Kept models",
    "Erasing a person drops the models that saw them.",
    h("ul", { class: "rows" }, ...rows),
  );
}
