// What --demo adds to the page: the running share, claiming, and the race.

import { badge, find, findAll, say, set, text } from "./dom.js";

/** @type {HTMLElement & {check(): void}} */
const field = find("dibs-field");
/** @type {HTMLInputElement} */
const input = find("#name");
const claimed = find("#claimed");

const randomID = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
const visitor = `visitor-${randomID()}`;

/**
 * @param {string} name
 * @param {string} owner
 * @returns {Promise<boolean>} Whether the name is now the owner's. It throws if that is unknown.
 */
async function claim(name, owner) {
  const reply = await fetch("v1/claim", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ name, owner }),
  });
  if (!reply.ok && reply.status !== 409 && reply.status !== 422) throw new Error(`claim: ${reply.status}`);
  return reply.ok;
}

/**
 * @param {string} name
 * @returns {Promise<boolean>}
 */
async function isAvailable(name) {
  const reply = await fetch(`v1/check?${new URLSearchParams({ name })}`);
  if (!reply.ok) throw new Error(`check: ${reply.status}`);
  return (await reply.json()).available;
}

const tally = { rules: 0, filter: 0, cache: 0, database: 0 };

field.addEventListener("dibs-check", (event) => {
  tally[/** @type {CustomEvent<Check>} */ (event).detail.source]++;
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

find("#signup").addEventListener("submit", async () => {
  const name = input.value;
  const [tone, sentence] = await claim(name, visitor).then(
    (won) => (won ? ["good", text.claimed] : ["bad", text.claim_lost]),
    () => ["warn", text.failed],
  );
  if (tone === "good" && input.value === name) {
    // A fresh check would say "taken" in red, beside the good news.
    input.value = "";
    input.dispatchEvent(new Event("input", { bubbles: true }));
  }
  set(claimed, { "data-tone": tone }).replaceChildren(...say(sentence, { name }));
  field.check();
});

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
  return say(text.race_result, { name, winner: find("b", racers[won.indexOf(true)]).textContent ?? "" });
}

const start = find("#race");
start.addEventListener("click", async () => {
  if (start.ariaDisabled) return;
  start.ariaDisabled = "true";
  find("#race-result").replaceChildren(...(await race().catch(() => [text.failed])));
  start.ariaDisabled = null;
});
