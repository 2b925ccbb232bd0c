// Brings the lesson's figures to life. The server did the filter's part.

import { createBoard } from "./board.js";
import { startCalculator } from "./calculator.js";
import { badge, embedded, find, findAll, html, say, set, text, whenRestored } from "./dom.js";
import { startFlow } from "./flow.js";
import { keepPlace } from "./place.js";
import { startPlayground } from "./playground.js";
import { createStepper } from "./stepper.js";

/** @type {Record<string, import("./board.js").Step[]>} */
const scripts = embedded("scripts");

/** @param {HTMLElement} figure */
function startScript(figure) {
  const name = figure.dataset.script ?? "";
  const steps = scripts[name];
  const board = createBoard(steps);
  figure.append(board.element, board.legend);
  const sentences = steps.map(({ word, cells }, at) => {
    const values = { positions: word?.positions.join(", ") ?? "", set: cells.filter(Boolean).length };
    return [...say(text.steps[name][at], values), " ", at === steps.length - 1 ? onward(figure) : ""];
  });
  createStepper(figure, sentences, board.show);
}

/**
 * A way on from the end of a tab, if another follows.
 * @param {HTMLElement} panel
 */
function onward(panel) {
  /** @type {HTMLElement | null} */
  const tab = document.querySelector(`[aria-controls="${panel.id}"] + [role=tab]`);
  if (!tab) return "";
  const link = html("button", { type: "button", class: "link" }, ...say(text.controls.onward, { tab: tab.textContent ?? "" }));
  link.addEventListener("click", () => {
    tab.click();
    find(`#${tab.getAttribute("aria-controls")} [data-control=step]`).focus();
  });
  return link;
}

/** @param {HTMLElement[]} tabs */
function startTabs(tabs) {
  /** @param {HTMLElement} chosen */
  const select = (chosen) => {
    for (const tab of tabs) {
      set(tab, { "aria-selected": String(tab === chosen), tabindex: tab === chosen ? 0 : -1 });
      find(`#${tab.getAttribute("aria-controls")}`).hidden = tab !== chosen;
    }
  };
  tabs.forEach((tab, i) => {
    tab.addEventListener("click", () => select(tab));
    tab.addEventListener("keydown", (event) => {
      const to = { ArrowLeft: i - 1, ArrowRight: i + 1, Home: 0, End: -1 }[event.key];
      const next = to === undefined ? undefined : tabs.at(to % tabs.length);
      if (!next) return;
      event.preventDefault();
      select(next);
      next.focus();
    });
  });
  select(tabs[0]);
}

/** @param {HTMLElement} question */
function startQuestion(question) {
  const judge = () => {
    /** @type {HTMLElement | null} */
    const chosen = question.querySelector("input:checked");
    if (!chosen) return;
    const { right, why = "" } = chosen.dataset;
    const [tone, verdict] = right === "true" ? ["good", text.quiz.right] : ["bad", text.quiz.wrong];
    question.dataset.tone = tone;
    find("[role=status]", question).replaceChildren(badge(tone, verdict), " ", ...say(why));
  };
  question.addEventListener("change", judge);
  whenRestored(judge);
}

findAll("[data-script]").forEach(startScript);
startTabs(findAll("[role=tab]"));
startPlayground(find("#playground"));
startCalculator();
startFlow(find("#flow"));
findAll(".question").forEach(startQuestion);
keepPlace();
