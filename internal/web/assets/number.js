// Reads numbers as people write them. What could mean two things reads as NaN.

/** @type {Record<string, number>} */
const SUFFIXES = { "": 1, "%": 0.01, k: 1e3, thousand: 1e3, m: 1e6, million: 1e6, b: 1e9, bn: 1e9, g: 1e9, billion: 1e9 };
/** Largest first. 억 and 만 multiply all that stands before them: 1억 5천만. */
const KOREAN = Object.entries({ 억: 1e8, 만: 1e4, 천: 1e3, 백: 100, 십: 10 });

/**
 * Digits, with marks between thousands or before a fraction.
 * @param {string} text
 */
function digits(text) {
  if (/^[1-9]\d{0,2}([,_' ])\d{3}(\1\d{3})*(\.\d+)?$/.test(text)) return Number(text.replace(/[,_' ]/g, ""));
  if (/^[1-9]\d{0,2}(\.\d{3}){2,}$/.test(text)) return Number(text.replaceAll(".", ""));
  if (/^[1-9]\d{0,2}\.000$/.test(text)) return NaN; // one, or a thousand
  return /^(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/.test(text) ? Number(text.replace(",", ".")) : NaN;
}

/**
 * @param {string} text
 * @param {[string, number][]} units Those that may still stand in it.
 * @returns {number}
 */
function korean(text, units = KOREAN) {
  const at = units.findIndex(([unit]) => text.includes(unit));
  if (at < 0) return digits(text);
  const [unit, size] = units[at];
  const parts = text.split(unit).map((part) => part.trim());
  const [times, rest] = parts.map((part) => (part ? korean(part, units.slice(at + 1)) : undefined));
  return parts.length > 2 || (rest ?? 0) >= size ? NaN : (times ?? 1) * size + (rest ?? 0);
}

/**
 * @param {string} text
 * @returns {number}
 */
function quantity(text) {
  const ratio = text.match(/^([^/]+?) ?(?:\/| in ) ?([^/]+)$/);
  if (ratio) return quantity(ratio[1]) / quantity(ratio[2]);
  const power = text.match(/^(?:(.+?) ?[x×*] ?)?(\d+) ?(?:\^|\*\*) ?(-?\d+)$/);
  if (power) return digits(power[1] ?? "1") * Number(power[2]) ** Number(power[3]);
  const [, number, suffix] = text.match(/^(.*?) ?([a-z]*|%)$/) ?? ["", "", ""];
  return korean(number) * SUFFIXES[suffix];
}

/**
 * Reads 1,000,000, 1.000.000, 100M, 1e6, 10^6, 1억, 0.1%, 1/1000 and their like.
 * @param {string} text
 */
export function readNumber(text) {
  // NFKC turns full-width digits into plain ones, but also 10⁶ into 106.
  const plain = text.replace(/[⁻⁰¹²³⁴-⁹]+/, "^$&").normalize("NFKC").replaceAll("−", "-").replace(/\s+/g, " ");
  // Rounding takes off the error of binary fractions, so that 1.1M is a whole number.
  return Number(quantity(plain.trim().toLowerCase()).toPrecision(15));
}
