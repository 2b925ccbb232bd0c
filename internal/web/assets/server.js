// Asks the server for the lesson's figures.

import { text } from "./dom.js";

/**
 * It throws an Error whose message is for the reader.
 * @param {string} what The endpoint under learn/.
 * @param {URLSearchParams} query
 * @param {AbortSignal} [superseded]
 */
export async function ask(what, query, superseded) {
  const signal = AbortSignal.any([AbortSignal.timeout(10_000), ...(superseded ? [superseded] : [])]);
  const reply = await fetch(`learn/${what}?${query}`, { signal }).catch(() => undefined);
  const result = reply?.ok ? await reply.json().catch(() => undefined) : undefined;
  if (!result) throw new Error(reply?.status === 429 ? text.busy : text.failed);
  return result;
}
