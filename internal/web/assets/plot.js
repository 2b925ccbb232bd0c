// A false-positive rate, on a logarithmic axis, against keys or hashes.

import { svg } from "./dom.js";
import { compact, percent } from "./format.js";

/**
 * @typedef {{x: number, rate: number}} Point
 *
 * @typedef {object} Plot
 * @property {Point[]} curve The prediction.
 * @property {Point[]} dots The measurements.
 * @property {Point} marked The point that the plot is about.
 * @property {string} label Its name.
 * @property {number} tick The step of the x axis.
 * @property {string} axis The name of the x axis.
 * @property {string} summary The plot in words.
 */

const HEIGHT = 230;
const DIGIT_WIDTH = 7;
const MARGIN = { top: 22, right: 16, bottom: 40 };

/**
 * Powers of ten, with their doubles and halves on a short axis.
 * @param {number} low The logarithm of the axis's bottom.
 * @param {number} high And of its top.
 */
function rateTicks(low, high) {
  const ticks = [];
  for (let power = Math.ceil(high); power >= low; power -= Math.ceil((high - low) / 6)) {
    for (const share of high - low < 2.2 ? [1, 0.5, 0.2] : [1]) ticks.push(share * 10 ** power);
  }
  return ticks.filter((rate) => Math.log10(rate) >= low && Math.log10(rate) <= high);
}

/**
 * Draws at the holder's real width, so that the labels keep their size on a phone.
 * @param {HTMLElement} holder
 * @param {Plot} plot
 */
export function draw(holder, { curve, dots, marked, label, tick, axis, summary }) {
  const width = holder.clientWidth;
  const rates = [...curve, ...dots].map((point) => point.rate);
  // A nearly empty filter's rate falls without end; two decades under the mark are enough.
  const low = Math.log10(Math.max(Math.min(...rates) / 2.1, marked.rate / 110));
  const high = Math.log10(Math.min(Math.max(...rates) * 2.4, 1));
  const lastX = curve[curve.length - 1].x;
  const ticks = rateTicks(low, high);
  const left = 10 + DIGIT_WIDTH * Math.max(...ticks.map((rate) => percent(rate).length));
  const [right, top, bottom] = [width - MARGIN.right, MARGIN.top, HEIGHT - MARGIN.bottom];

  const x = (/** @type {number} */ value) => left + ((right - left) * value) / lastX;
  const y = (/** @type {number} */ rate) => bottom - ((bottom - top) * (Math.log10(rate) - low)) / (high - low);

  const parts = [];
  for (const rate of ticks) {
    const at = y(rate);
    parts.push(svg("line", { class: "rule", x1: left, x2: right, y1: at, y2: at }));
    parts.push(svg("text", { x: left - 6, y: at + 4, "text-anchor": "end" }, percent(rate)));
  }
  for (let value = 0; value <= lastX; value += tick) {
    parts.push(svg("text", { x: x(value), y: bottom + 17, "text-anchor": "middle" }, compact(value)));
  }
  parts.push(svg("text", { class: "axis", x: (left + right) / 2, y: HEIGHT - 4, "text-anchor": "middle" }, axis));

  // A nested <svg> clips the curve where it leaves the axes.
  const line = svg("polyline", { class: "curve", points: curve.map((p) => `${x(p.x)},${y(p.rate)}`).join(" ") });
  const [markX, markY] = [x(marked.x), y(marked.rate)];
  parts.push(
    svg("line", { class: "marker", x1: markX, x2: markX, y1: top - 4, y2: bottom }),
    svg("text", { class: "label", x: markX, y: top - 9, "text-anchor": "middle" }, label),
    svg("svg", { width, height: bottom }, line),
    svg("circle", { class: "marked", cx: markX, cy: markY, r: 7 }),
    ...dots
      .filter((p) => y(p.rate) <= bottom)
      .map((p) => svg("circle", { class: "dot", cx: x(p.x), cy: y(p.rate), r: 3.5 }, svg("title", {}, `${compact(p.x)}: ${percent(p.rate)}`))),
  );
  holder.replaceChildren(svg("svg", { class: "plot", height: HEIGHT, role: "img", "aria-label": summary }, ...parts));
}
