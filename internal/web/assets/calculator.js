// From n and p to sizes and plots. The formulas answer at once, and the
// measurement follows when the reader pauses.

import { find, findAll, html, say, text } from "./dom.js";
import { memory, percent, roughPercent, tenths, whole } from "./format.js";
import { draw } from "./plot.js";
import { ask } from "./server.js";

/**
 * @typedef {import("./plot.js").Point} Point
 * @typedef {{bits: number, probes: number, rate: number}} Size
 * @typedef {{classic: Size, blocked: Size, byKeys: Point[], byProbes: Point[]}} Sizes
 * @typedef {{asked: number, classic: number, blocked: number, dotAsked: number, byKeys: Point[], byProbes: Point[]}} Measurements
 * @typedef {{n: number, sizes: Sizes, measured?: Measurements}} Result
 */

const PAUSE_MS = 300;

/**
 * @param {string} key
 * @param {Record<string, string | number>} values
 */
const phrase = (key, values) => say(text.calculator[key], values).join("");

/**
 * @param {string} row
 * @param {(kind: "classic" | "blocked") => (Node | string)[]} content
 */
function fillRow(row, content) {
  findAll(`#size-${row} td`).forEach((cell, i) => cell.replaceChildren(...content(i === 0 ? "classic" : "blocked")));
}

/** @param {Result} result */
function showTable({ n, sizes, measured }) {
  fillRow("memory", (kind) => [memory(sizes[kind].bits)]);
  fillRow("bits", (kind) => [whole(sizes[kind].bits)]);
  fillRow("per-key", (kind) => [tenths(sizes[kind].bits / n)]);
  fillRow("probes", (kind) => [whole(sizes[kind].probes)]);
  fillRow("predicted", (kind) => [percent(sizes[kind].rate)]);
  fillRow("measured", (kind) => {
    if (!measured) return ["…", html("small", {}, "\u00a0")];
    const hits = phrase("hits", { hits: whole(measured[kind]), asked: whole(measured.asked) });
    const rate = measured[kind] ? percent(measured[kind] / measured.asked) : text.calculator.unseen;
    return [rate, " ", html("small", {}, hits)];
  });
  if (measured) find("#size-method").textContent = phrase("method", { dot: whole(measured.dotAsked) });
}

/** @param {Result} result */
function showPlots({ n, sizes: { classic, byKeys, byProbes }, measured }) {
  const fullest = byKeys[byKeys.length - 1];
  draw(find("#plot-n"), {
    curve: byKeys,
    dots: measured?.byKeys ?? [],
    marked: { x: n, rate: classic.rate },
    label: phrase("planned", { rate: roughPercent(classic.rate) }),
    tick: n,
    axis: "n",
    summary: phrase("by_n", { n: whole(n), rate: percent(classic.rate), most: whole(fullest.x), worst: percent(fullest.rate) }),
  });

  const best = byProbes.reduce((a, b) => (b.rate < a.rate ? b : a));
  const most = byProbes[byProbes.length - 1];
  draw(find("#plot-k"), {
    curve: byProbes,
    dots: measured?.byProbes ?? [],
    marked: best,
    label: phrase("best", { k: best.x }),
    tick: most.x <= 12 ? 2 : most.x <= 35 ? 5 : 20,
    axis: "k",
    summary: phrase("by_k", {
      first: percent(byProbes[0].rate),
      k: best.x,
      rate: percent(best.rate),
      most: most.x,
      last: percent(most.rate),
    }),
  });
}

/**
 * Ties a number to a logarithmic slider.
 * @param {string} id
 * @param {() => void} changed
 */
function dial(id, changed) {
  /** @type {HTMLInputElement[]} */
  const [number, slider] = [find(`#${id}`), find(`#${id}-slider`)];
  const follow = () => {
    if (!number.validity.valid) return;
    slider.valueAsNumber = Math.log10(number.valueAsNumber);
    slider.ariaValueText = number.value;
  };
  number.addEventListener("input", () => {
    follow();
    changed();
  });
  slider.addEventListener("input", () => {
    slider.ariaValueText = number.value = String(Number((10 ** slider.valueAsNumber).toPrecision(2)));
    changed();
  });
  follow();
  return number;
}

export function startCalculator() {
  const [keys, rate] = [dial("n", update), dial("p", update)];
  const [summary, problem, results] = [find("#size-summary"), find("#size-problem"), find("#size-results")];
  /** @type {Result | undefined} */
  let shown;
  let pending = new AbortController();

  /** @param {Result} result */
  function show(result) {
    shown = result;
    showTable(result);
    showPlots(result);
  }

  /** @param {string} why */
  function fail(why) {
    problem.textContent = why;
    summary.textContent = "";
    results.inert = true;
  }

  async function update() {
    pending.abort();
    const { signal } = (pending = new AbortController());
    for (const input of [keys, rate]) input.ariaInvalid = String(!input.validity.valid);
    if (!keys.validity.valid) return fail(text.calculator.bad_n);
    if (!rate.validity.valid) return fail(text.calculator.bad_p);

    const [n, p] = [keys.valueAsNumber, rate.valueAsNumber];
    const query = new URLSearchParams({ n: String(n), p: String(p) });
    /** @type {Sizes | undefined} */
    const sizes = await ask("size", query, signal).catch(() => undefined);
    if (signal.aborted) return;
    if (!sizes) return fail(text.failed);
    problem.textContent = "";
    results.inert = false;
    summary.textContent = phrase("summary", { n: whole(n), odds: whole(1 / p), memory: memory(sizes.classic.bits) });
    show({ n, sizes });

    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    const measured = await ask("measure", query, signal).catch(() => undefined);
    if (signal.aborted) return;
    if (measured) show({ n, sizes, measured });
    else find("#size-method").textContent = text.failed;
  }

  window.addEventListener("resize", () => shown && showPlots(shown));
  update();
}
