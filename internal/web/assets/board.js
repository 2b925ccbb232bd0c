// Draws a trace: the word, its hashes, and the row of cells that they lead to.

import { badge, html, say, set, svg, text } from "./dom.js";

/**
 * @typedef {{text: string, positions: number[]}} Word
 *
 * @typedef {object} Step One operation and the state that it leaves, as the server sends it.
 * @property {"hash" | "add" | "query" | "clear" | "remove"} [op]
 * @property {Word} [word]
 * @property {"no" | "maybe" | "false_positive" | "false_negative"} [answer]
 * @property {number[]} cells
 * @property {Word[]} members
 */

/** Where the three hashes stand, in percent of the width. */
const HASH_X = [22, 50, 78];

/**
 * What the filter said, then what was wrong with it, if anything.
 * @param {Step["answer"]} answer
 */
export function answerBadges(answer) {
  if (!answer) return [];
  const maybe = answer === "maybe" || answer === "false_positive";
  const badges = [maybe ? badge("accent", text.answer.maybe) : badge("plain", text.answer.no)];
  if (answer === "false_positive") badges.push(badge("warn", text.answer[answer]));
  if (answer === "false_negative") badges.push(badge("bad", text.answer[answer]));
  if (badges.length > 1) badges[1].classList.add("solid");
  return badges;
}

/**
 * How a step meets a cell: not at all, by touching it, or by finding the 0 that settles a query.
 * @param {Step} step
 * @param {number} i
 */
export function contact(step, i) {
  if (!step.word?.positions.includes(i)) return undefined;
  return step.op === "query" && step.cells[i] === 0 ? "zero" : "touch";
}

/**
 * One hash of a word, as "h0 = 7".
 * @param {Step} step
 * @param {number} i
 */
export function hashLabel(step, i) {
  const position = step.word?.positions[i];
  const meets = position === undefined ? undefined : contact(step, position);
  return html("span", { class: "hash", "data-contact": meets }, "h", html("sub", {}, String(i)), ` = ${position ?? "?"}`);
}

/**
 * The cells, in words, for those who cannot see them.
 * @param {number[]} cells
 */
export function describeCells(cells) {
  const counted = cells.some((value) => value > 1);
  const list = cells.flatMap((value, i) => (!value ? [] : counted ? `${i} (${value})` : String(i)));
  return say(text.board.cells, { cells: list.join(", ") || text.board.none }).join("");
}

/**
 * @param {string} className
 * @param {{from: number, to: number, meets?: string}[]} ends In percent of the width.
 */
const wires = (className, ends) =>
  svg(
    "svg",
    { class: className, viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    ...ends.map(({ from, to, meets }) => svg("path", { d: `M${from} 0C${from} 60 ${to} 40 ${to} 100`, "data-contact": meets })),
  );

/** @param {Step[]} steps */
export function createBoard(steps) {
  const m = steps[0].cells.length;
  const words = [...new Set(steps.flatMap((step) => step.members.map((word) => word.text)))];
  /** @param {string} word */
  const mark = (word) => html("i", { class: "mark", "data-word": words.indexOf(word) }, word[0]);

  const element = html("div", { class: "board", role: "img" });
  const legend = html(
    "p",
    { class: "legend" },
    html("span", {}, text.board.legend),
    ...words.map((word) => html("span", {}, set(mark(word), { "aria-hidden": "true" }), word)),
    html("span", {}, text.board.unstored),
  );

  /**
   * @param {Step} step
   * @param {Step} before
   * @param {number} i
   */
  function column(step, before, i) {
    const owners = words.filter((word) => step.members.some((member) => member.text === word && member.positions.includes(i)));
    const value = step.cells[i];
    const changed = value !== before.cells[i] ? "" : undefined;
    return html(
      "div",
      { class: "column", "data-contact": contact(step, i) },
      html("span", { class: "cell", "data-value": value, "data-changed": changed }, String(value)),
      html("span", { class: "index" }, String(i)),
      html("span", { class: owners.length > 1 ? "owners shared" : "owners" }, ...owners.map(mark)),
    );
  }

  /** @param {number} at */
  function show(at) {
    const step = steps[at];
    const before = steps[Math.max(at - 1, 0)];
    const { op, word, cells } = step;
    const positions = word?.positions ?? [];
    const hashes = HASH_X.map((_, i) => hashLabel(step, i));
    hashes.forEach((hash, i) => (hash.style.left = `${HASH_X[i]}%`));

    const others = step.members.filter((member) => member.text !== word?.text);
    const shared = positions.filter((i) => others.some((other) => other.positions.includes(i))).sort((a, b) => a - b);
    const badges = answerBadges(step.answer);
    if (op !== "query" && op !== "hash" && shared.length) {
      badges.push(badge("warn", say(text.board.shared, { cells: shared.join(", ") }).join("")));
    }
    const count = say(text.board.set, { set: cells.filter(Boolean).length, m }).join("");

    // Only a new word has its wires drawn anew.
    set(element, { "data-op": op, "data-fresh": word?.text !== before.word?.text ? "" : undefined });
    element.replaceChildren(
      html("div", { class: "subject" }, html("span", { class: "op" }, op ? text.op[op] : ""), html("b", {}, word?.text ?? "?")),
      wires("fan", HASH_X.map((to) => ({ from: 50, to }))),
      html("div", { class: "hashes" }, ...hashes),
      wires("wires", positions.map((p, i) => ({ from: HASH_X[i], to: (100 * (p + 0.5)) / m, meets: contact(step, p) }))),
      html("div", { class: "row" }, ...cells.map((_, i) => column(step, before, i))),
      html("div", { class: "result" }, ...(badges.length ? badges : [html("span", { class: "muted" }, count)])),
    );
    const subject = op ? [`${text.op[op]} ${word?.text}`, ...hashes.map((hash) => hash.textContent)] : [];
    element.ariaLabel = [...subject, ...badges.map((b) => b.textContent), describeCells(cells)].join(", ");
  }

  return { element, legend, show };
}
