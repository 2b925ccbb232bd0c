// Asks the server for the lesson's figures.

/**
 * @param {string} what The endpoint under learn/.
 * @param {URLSearchParams} query
 * @param {AbortSignal} [superseded]
 */
export async function ask(what, query, superseded) {
  const signal = AbortSignal.any([AbortSignal.timeout(10_000), ...(superseded ? [superseded] : [])]);
  const reply = await fetch(`learn/${what}?${query}`, { signal });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}
