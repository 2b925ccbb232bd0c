// The reader's own filter. The page keeps the words, and the server hashes them.

import { answerBadges, contact, describeCells, hashLabel } from "./board.js";
import { find, html, say, text, whenRestored } from "./dom.js";
import { roughPercent } from "./format.js";
import { ask } from "./server.js";

/** @typedef {import("./board.js").Step & {rate: number, strangers: string[], impostors: string[]}} Playground */

/** The server's limits. */
const MAX_WORDS = 40;
const MAX_WORD_LENGTH = 20;
const IMPOSTORS_SHOWN = 12;

/** @param {HTMLElement} section */
export function startPlayground(section) {
  /** @type {HTMLInputElement[]} */
  const [input, m, k, counters] = [find("#word"), find("#m"), find("#k"), find("#counters")];
  const grid = find(".grid", section);
  const told = find(".told", section);

  let words = ["apple", "banana", "cherry"];
  /** @type {string[]} */
  let strangers = [];
  /** The last operation, which is repeated when m or k changes. */
  let focus = { op: "", word: "" };
  let pending = new AbortController();

  async function refresh() {
    find("#m-value").textContent = m.value;
    find("#k-value").textContent = k.value;
    const query = new URLSearchParams({ m: m.value, k: k.value, ...focus });
    if (counters.checked) query.set("counting", "true");
    for (const word of words) query.append("w", word);
    pending.abort();
    const { signal } = (pending = new AbortController());
    const state = await ask("play", query, signal).catch((/** @type {Error} */ error) => error);
    if (signal.aborted) return;
    if (state instanceof Error) tell(state.message);
    else show(state);
  }

  /**
   * @param {string} sentence
   * @param {Record<string, string | number>} [values]
   */
  function tell(sentence, values) {
    told.replaceChildren(html("p", {}, html("span", {}, ...say(sentence, values))));
  }

  /** @param {Playground} state */
  function show(state) {
    const { cells, word, impostors } = state;
    strangers = state.strangers;
    grid.ariaLabel = describeCells(cells);
    grid.replaceChildren(
      ...cells.map((value, i) =>
        html("span", { class: "cell", "data-value": value, "data-contact": contact(state, i), title: i }, String(value)),
      ),
    );
    const op = state.op === "add" && counters.checked ? "count" : state.op;
    const sentence = say(text.playground[state.answer ?? op ?? "start"], { word: word?.text ?? "" });
    told.replaceChildren(
      html("p", {}, ...answerBadges(state.answer), html("span", {}, ...sentence)),
      html("p", {}, ...(word?.positions ?? []).map((_, i) => hashLabel(state, i))),
    );
    find("#play-n").textContent = String(state.members.length);
    find("#play-set").textContent = `${cells.filter(Boolean).length} / ${cells.length}`;
    find("#play-rate").textContent = state.rate > 0 && state.rate < 1e-6 ? `< ${roughPercent(1e-6)}` : roughPercent(state.rate);
    find("#impostor-count").replaceChildren(...say(text.playground.impostors, { count: impostors.length, tried: strangers.length }));
    shelve(find("#added"), words);
    shelve(find("#impostors"), impostors.slice(0, IMPOSTORS_SHOWN));
  }

  /**
   * Shows words as buttons that query them, and put them in the input, ready for Remove.
   * @param {HTMLElement} shelf
   * @param {string[]} list
   */
  function shelve(shelf, list) {
    // Rebuilding an unchanged shelf would take the focus from the button just pressed.
    if (shelf.dataset.words === JSON.stringify(list)) return;
    shelf.dataset.words = JSON.stringify(list);
    const chips = list.map((word) => {
      const chip = html("button", { type: "button", class: "chip", dir: "auto" }, word);
      chip.addEventListener("click", () => {
        input.value = word;
        act("query", word);
      });
      return chip;
    });
    shelf.replaceChildren(...(chips.length ? chips : [html("span", { class: "muted" }, text.playground.nothing)]));
  }

  /**
   * @param {string} op
   * @param {string} word
   */
  function act(op, word) {
    focus = { op, word };
    refresh();
  }

  /** @param {string[]} more */
  function add(more) {
    const all = [...new Set([...words, ...more])].slice(0, MAX_WORDS);
    const last = more.findLast((word) => all.includes(word));
    words = all;
    if (last) act("add", last);
    else if (more.length) tell(text.playground.full, { limit: MAX_WORDS });
  }

  /** @param {string} word */
  function remove(word) {
    if (!counters.checked) return tell(text.playground.needs_counters);
    if (!words.includes(word)) return tell(text.playground.not_added, { word });
    words = words.filter((other) => other !== word);
    act("remove", word);
  }

  find("form", section).addEventListener("submit", (event) => {
    event.preventDefault();
    const word = input.value.trim();
    const [op, length] = [event.submitter?.getAttribute("value"), [...word].length];
    if (!word) return input.focus();
    if (length > MAX_WORD_LENGTH) return tell(text.playground.too_long, { length, limit: MAX_WORD_LENGTH });
    if (op === "query") return act(op, word);
    if (op === "remove") return remove(word);
    add([word]);
    input.value = "";
  });
  find("#more").addEventListener("click", () => {
    const pool = strangers.filter((word) => !words.includes(word));
    add(Array.from({ length: 5 }, () => pool.splice(Math.floor(Math.random() * pool.length), 1)).flat());
  });
  find("#empty").addEventListener("click", () => {
    words = [];
    act("", "");
  });
  m.addEventListener("input", refresh);
  k.addEventListener("input", refresh);
  counters.addEventListener("change", () => act("", ""));
  whenRestored(refresh);
}
