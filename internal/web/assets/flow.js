// The username flow. Its ten bits are a picture: the positions are made up, and labelled so.

import { createBoard } from "./board.js";
import { badge, find, html, say, set, text } from "./dom.js";
import { createStepper } from "./stepper.js";

const alice = { text: "alice", positions: [1, 4, 7] };
const bob = { text: "bob", positions: [2, 4, 8] };
const carol = { text: "carol", positions: [1, 2, 7] };
const dave = { text: "dave", positions: [2, 5, 8] };

const before = { cells: [0, 1, 1, 0, 1, 0, 0, 1, 1, 0], members: [alice, bob] };
const after = { cells: [0, 1, 1, 0, 1, 1, 0, 1, 1, 0], members: [alice, bob, dave] };

/** The tone of each thing that a person or the database can say. */
const TONES = {
  waiting: "",
  claiming: "",
  available: "good",
  taken: "bad",
  won: "good",
  unasked: "",
  found: "accent",
  missing: "accent",
  inserts: "accent",
  refused: "warn",
};

/**
 * @typedef {object} Scene
 * @property {import("./board.js").Step} filter
 * @property {"filter" | "database"} [busy] The part that is at work.
 * @property {string} [name] What the people typed.
 * @property {(keyof typeof TONES)[]} [people] What each of them sees.
 * @property {keyof typeof TONES} [reply] What the database did.
 * @property {string[]} [rows] Rows beside alice and bob. A second of one name is a refused one.
 */

/**
 * @param {import("./board.js").Word} word
 * @param {import("./board.js").Step["answer"]} answer
 * @returns {Pick<Scene, "name" | "filter">}
 */
const asking = (word, answer) => ({ name: word.text, filter: { ...before, op: "query", word, answer } });

/** @type {Scene[]} */
const scenes = [
  { filter: before },
  { ...asking(dave, "no"), busy: "filter", people: ["available"], reply: "unasked" },
  { ...asking(alice, "maybe"), busy: "filter", people: ["waiting"] },
  { ...asking(alice, "maybe"), busy: "database", people: ["taken"], reply: "found" },
  { ...asking(carol, "maybe"), busy: "filter", people: ["waiting"] },
  { ...asking(carol, "false_positive"), busy: "database", people: ["available"], reply: "missing" },
  { ...asking(dave, "no"), busy: "filter", people: ["available", "available"], reply: "unasked" },
  { filter: before, name: "dave", busy: "database", people: ["claiming", "claiming"], reply: "inserts" },
  { filter: before, name: "dave", busy: "database", people: ["won", "taken"], reply: "refused", rows: ["dave", "dave"] },
  { filter: { ...after, op: "add", word: dave }, name: "dave", busy: "filter", people: ["won", "taken"], rows: ["dave"] },
];

/** @param {keyof typeof TONES | undefined} what */
const said = (what) => (what ? badge(TONES[what], text.flow[what]) : "");

/** @param {HTMLElement} figure */
export function startFlow(figure) {
  const board = createBoard(scenes.map((scene) => scene.filter));
  find("[data-station=filter]", figure).append(board.element);

  const sentences = scenes.map((_, at) => say(text.steps.flow[at]));
  createStepper(figure, sentences, (at) => {
    const { busy, name = "", people = [], reply, rows = [] } = scenes[at];
    board.show(at);
    set(figure, { "data-busy": busy });
    find(".people", figure).replaceChildren(
      ...["A", "B"].map((who, i) =>
        html(
          "div",
          { class: people[i] ? "person" : "person away" },
          html("span", {}, ...say(text.flow.person, { who })),
          html("span", { class: "typed" }, people[i] ? name : ""),
          said(people[i]),
        ),
      ),
    );
    find(".rows", figure).replaceChildren(
      ...["alice", "bob", ...rows].map((row, i, all) => {
        if (all.indexOf(row) < i) return html("li", { class: "refused" }, html("s", {}, row));
        return html("li", { class: busy === "database" && row === name ? "hit" : undefined }, row);
      }),
    );
    find(".reply", figure).replaceChildren(said(reply));
  });
}
