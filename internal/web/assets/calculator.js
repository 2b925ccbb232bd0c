// From n and p to sizes and plots. The formulas answer at once, and the
// measurement follows when the reader pauses.

import { find, findAll, html, say, text, whenRestored } from "./dom.js";
import { memory, percent, roughPercent, tenths, whole } from "./format.js";
import { readNumber } from "./number.js";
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
/** How long the last result may stand in for the next. Without it a slider would flicker. */
const STALE_MS = 150;
/** Under this many keys, or expected hits, chance moves a measured rate by a tenth or more. */
const FEW = { keys: 1000, hits: 100 };

/** The server's limits. */
const isKeys = (/** @type {number} */ n) => Number.isInteger(n) && n >= 1 && n <= 1e10;
const isRate = (/** @type {number} */ p) => p >= 1e-8 && p <= 0.5;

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
  find("#size-method").textContent = measured ? phrase("method", { dot: whole(measured.dotAsked) }) : "";
  const fewHits = measured && sizes.classic.rate * measured.asked < FEW.hits;
  find("#size-luck").textContent = n < FEW.keys ? text.calculator.few_keys : fewHits ? text.calculator.few_hits : "";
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
 * @param {(value: number) => boolean} isValid
 * @param {() => void} changed
 * @returns {() => number | undefined} Reads the number, and moves the slider to it.
 */
function dial(id, isValid, changed) {
  /** @type {HTMLInputElement[]} */
  const [number, slider] = [find(`#${id}`), find(`#${id}-slider`)];
  number.addEventListener("input", changed);
  slider.addEventListener("input", () => {
    number.value = String(Number((10 ** slider.valueAsNumber).toPrecision(2)));
    changed();
  });
  return () => {
    const value = readNumber(number.value);
    number.ariaInvalid = String(!isValid(value));
    if (!isValid(value)) return undefined;
    slider.valueAsNumber = Math.log10(value);
    slider.ariaValueText = number.value;
    return value;
  };
}

export function startCalculator() {
  const [readKeys, readRate] = [dial("n", isKeys, update), dial("p", isRate, update)];
  const [summary, problem] = [find("#size-summary"), find("#size-problem")];
  const retry = html("button", { type: "button", class: "link" }, text.calculator.retry);
  /** @type {Result | undefined} */
  let shown;
  let pending = new AbortController();
  /** The timer that takes a stale result away. */
  let expiry = 0;

  function keep() {
    clearTimeout(expiry);
    expiry = 0;
  }

  /** @param {Result} result */
  function show(result) {
    keep();
    shown = result;
    showTable(result);
    showPlots(result);
  }

  /** @param {string} sentence What stands in place of the summary. */
  function clear(sentence) {
    keep();
    shown = undefined;
    summary.textContent = sentence;
    for (const cell of findAll(".sizes tbody td")) cell.textContent = "–";
    for (const part of findAll("#plot-n, #plot-k, #size-luck, #size-method")) part.replaceChildren();
  }

  /**
   * @param {number} n
   * @param {number} p
   * @param {AbortSignal} superseded
   */
  async function calculate(n, p, superseded) {
    const query = new URLSearchParams({ n: String(n), p: String(p) });
    /** @type {Sizes | undefined} */
    let sizes;
    try {
      sizes = /** @type {Sizes} */ (await ask("size", query, superseded));
      superseded.throwIfAborted();
      summary.textContent = phrase("summary", { n: whole(n), odds: whole(1 / p), memory: memory(sizes.classic.bits) });
      show({ n, sizes });

      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      const measured = await ask("measure", query, superseded);
      superseded.throwIfAborted();
      show({ n, sizes, measured });
    } catch (error) {
      if (superseded.aborted) return;
      if (sizes) fillRow("measured", () => [text.calculator.unmeasured]);
      else clear("");
      problem.replaceChildren(/** @type {Error} */ (error).message, " ", retry);
    }
  }

  function update() {
    pending.abort();
    pending = new AbortController();
    const [n, p] = [readKeys(), readRate()];
    problem.textContent = !n ? text.calculator.bad_n : !p ? text.calculator.bad_p : "";
    if (!n || !p) return clear("");
    expiry ||= setTimeout(() => clear(text.calculator.waiting), STALE_MS);
    calculate(n, p, pending.signal);
  }

  retry.addEventListener("click", () => {
    // The button is about to go. The summary, unlike an input, brings up no keyboard.
    update();
    summary.focus({ preventScroll: true });
  });
  window.addEventListener("resize", () => shown && showPlots(shown));
  whenRestored(update);
}
