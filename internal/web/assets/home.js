// Shows the way that the last check took through the service's layers.

import { badge, find, findAll, set, text } from "./dom.js";

/** @import { Check, DibsField } from "../../field/types.js" */

/** @type {DibsField} */
const field = find("dibs-field");
const layers = findAll("#way li");

/** @param {Check | null} check */
function showWay(check) {
  const settledAt = layers.findIndex((layer) => layer.dataset.layer === check?.source);
  layers.forEach((layer, i) => {
    const way = !check ? undefined : i < settledAt ? "passed" : i === settledAt ? "settled" : "skipped";
    set(layer, { "data-way": way });
    find(".outcome", layer).replaceChildren(
      !check ? "" : way === "settled" ? verdict(check) : way === "passed" ? text.passed[layer.dataset.layer ?? ""] : text.skipped,
    );
  });
}

/** @param {Check} check */
function verdict(check) {
  if (check.available) return badge("good", text.settled.available);
  return badge("bad", check.reason === "taken" ? text.settled.taken : text.settled.refused);
}

// The field has no result from the moment that its text changes, so neither has the path.
new MutationObserver(() => showWay(field.result)).observe(field, { attributeFilter: ["data-state"] });
find("#signup").addEventListener("submit", (event) => event.preventDefault());
