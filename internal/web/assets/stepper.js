// The sentence and the controls under a figure that goes step by step.

import { html, say, set, svg, text } from "./dom.js";

/** Long enough to watch a step and read its sentence. */
const PLAY_MS = 3500;

const ICONS = {
  reset: "M3 3v4h4M3.5 7A5 5 0 1 1 3.5 10.5",
  back: "M10 3 5 8l5 5",
  step: "m6 3 5 5-5 5",
  play: "M4.5 3v10L13 8z",
  pause: "M5.5 3v10m5-10v10",
};

/** @param {keyof typeof ICONS} name */
const face = (name) => [
  svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] })),
  html("span", {}, text.controls[name]),
];

/**
 * @param {HTMLElement} figure Where the stepper is appended.
 * @param {(Node | string)[][]} sentences One for the start, and one for each step.
 * @param {(at: number) => void} show Draws a step.
 */
export function createStepper(figure, sentences, show) {
  const count = sentences.length;
  const last = count - 1;
  let at = 0;
  let timer = 0;

  /**
   * @param {keyof typeof ICONS} name
   * @param {() => void} action
   */
  function control(name, action) {
    const style = name === "step" ? "button primary" : "button";
    const button = html("button", { type: "button", class: style, "data-control": name }, ...face(name));
    button.addEventListener("click", action);
    return button;
  }

  const reset = control("reset", () => jump(0));
  const back = control("back", () => jump(at - 1));
  const play = control("play", () => (timer ? pause() : start()));
  const step = control("step", () => jump(at + 1));
  const sentence = html("p", { class: "sentence", role: "status" });
  // Unseen copies make room for the longest, in any font, so that the buttons stay under the pointer.
  const copies = sentences.map((parts) => html("p", {}, ...parts).cloneNode(true));
  const dots = Array.from({ length: count }, () => html("i"));
  const progress = html("div", { class: "progress", role: "img" }, ...dots);
  const controls = html("div", { class: "controls" }, progress, reset, play, back, step);

  /** @param {number} to */
  function go(to) {
    at = to;
    show(at);
    sentence.replaceChildren(...sentences[at]);
    dots.forEach((dot, i) => set(dot, { class: i === at ? "here" : i < at ? "done" : undefined }));
    progress.ariaLabel = say(text.controls.progress, { at: at + 1, last: count }).join("");
    reset.ariaDisabled = back.ariaDisabled = String(at === 0);
    step.ariaDisabled = String(at === last);
    if (at === last) pause();
  }

  /** @param {number} to */
  function jump(to) {
    pause();
    if (to >= 0 && to <= last) go(to);
  }

  function start() {
    // A figure in a hidden tab has nobody to play to.
    timer = setInterval(() => (figure.hidden ? pause() : go(at + 1)), PLAY_MS);
    play.replaceChildren(...face("pause"));
    go(at === last ? 0 : at + 1);
  }

  function pause() {
    clearInterval(timer);
    timer = 0;
    play.replaceChildren(...face("play"));
  }

  controls.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by || event.altKey || event.metaKey) return;
    event.preventDefault();
    jump(at + by);
  });
  // Tab alone would show the button and cut off the figure. Under a pointer, scrolling would move the button away.
  controls.addEventListener("focusin", () => {
    if (controls.querySelector(":focus-visible")) figure.scrollIntoView({ block: "nearest", behavior: "instant" });
  });
  go(0);
  figure.append(html("div", { class: "sentences" }, sentence, ...copies), controls);
}
