// What --demo adds to the page: the running share, claiming, and the race.

import { badge, find, findAll, say, set, text } from "./dom.js";

/** @import { DibsField } from "../../field/types.js" */

const TIMEOUT_MS = 8000;

/** @type {DibsField} */
const field = find("dibs-field");
/** @type {HTMLInputElement} */
const input = find("#name");
const claimed = find("#claimed");

const randomID = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
const visitor = `visitor-${randomID()}`;

/**
 * @param {string} name
 * @param {string} owner
 * @returns {Promise<string | undefined>} The name as stored, if it is now the owner's. It throws if that is unknown.
 */
async function claim(name, owner) {
  const reply = await fetch("v1/claim", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ name, owner }),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (!reply.ok && reply.status !== 409 && reply.status !== 422) throw new Error(`claim: ${reply.status}`);
  return reply.ok ? (await reply.json()).name : undefined;
}

/**
 * @param {string} name
 * @returns {Promise<boolean>}
 */
async function isAvailable(name) {
  const reply = await fetch(`v1/check?${new URLSearchParams({ name })}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!reply.ok) throw new Error(`check: ${reply.status}`);
  return (await reply.json()).available;
}

const tally = { rules: 0, filter: 0, cache: 0, database: 0 };

field.addEventListener("dibs-check", (event) => {
  tally[event.detail.source]++;
  for (const [layer, count] of Object.entries(tally)) {
    find(`.tally [data-layer=${layer}] dd`).textContent = String(count);
    const part = find(`.share-bar [data-layer=${layer}]`);
    part.hidden = count === 0;
    part.style.flexGrow = String(count);
  }
  const total = Object.values(tally).reduce((sum, count) => sum + count);
  const skipped = total - tally.database;
  find("#share").textContent = `${Math.floor((100 * skipped) / total)}%`;
  find("#share-count").replaceChildren(...say(text.count, { skipped, total }));
});

input.addEventListener("input", () => claimed.replaceChildren());

for (const example of findAll(".examples button")) {
  example.addEventListener("click", () => {
    input.value = example.textContent ?? "";
    claimed.replaceChildren();
    field.check();
  });
}

async function claimTyped() {
  const name = input.value;
  /**
   * @param {string} tone
   * @param {string} sentence
   */
  const tell = (tone, sentence, shown = name) => set(claimed, { "data-tone": tone }).replaceChildren(...say(sentence, { name: shown }));
  // The input is not `required`: a double click's second half would raise a bubble over the good news.
  if (!name) return input.focus();
  tell("plain", text.claiming);
  try {
    const stored = await claim(name, visitor);
    set(field, { own: undefined });
    tell(stored ? "good" : "bad", stored ? text.claimed : text.claim_lost, stored);
    // A fresh check would say "taken" in red, beside the good news.
    if (stored && input.value === name) input.value = "";
  } catch {
    // The claim may have gone through, and "taken" would then bar the second try.
    set(field, { own: name });
    tell("warn", text.failed);
  }
  field.check();
}

/** Two people check one fresh name, then claim it together. */
async function race() {
  const racers = findAll(".racer");
  for (const line of findAll(".racer span")) line.replaceChildren();

  const name = `racer-${randomID()}`;
  const saw = await Promise.all(racers.map(() => isAvailable(name)));
  if (saw.includes(false)) throw new Error(`${name} is not free`);
  for (const racer of racers) find(".saw", racer).textContent = text.saw;

  // Whoever is sent first tends to win, so toss a coin for that.
  if (Math.random() < 0.5) racers.reverse();
  const won = await Promise.all(racers.map((_, i) => claim(name, `${visitor}-${i}`)));
  racers.forEach((racer, i) => find(".got", racer).append(won[i] ? badge("good", text.won) : badge("bad", text.lost)));
  return say(text.race_result, { name, winner: find("b", racers[won.findIndex(Boolean)]).textContent ?? "" });
}

/**
 * Makes a listener that turns a button off while its work is under way.
 * @param {HTMLElement} button
 * @param {() => Promise<void>} work
 */
const oneAtATime = (button, work) => async () => {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  await work();
  button.ariaDisabled = null;
};

const showRace = async () => find("#race-result").replaceChildren(...(await race().catch(() => [text.failed])));

find("#signup").addEventListener("submit", oneAtATime(find("#claim"), claimTyped));
find("#race").addEventListener("click", oneAtATime(find("#race"), showRace));
