// Numbers as the page's language writes them.

/** @param {Intl.NumberFormatOptions} options */
const format = (options) => new Intl.NumberFormat(document.documentElement.lang, options).format;

export const whole = format({ maximumFractionDigits: 0 });
export const tenths = format({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
export const compact = format({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = format({ style: "percent", maximumSignificantDigits: 3 });
export const roughPercent = format({ style: "percent", maximumSignificantDigits: 2 });

const threeDigits = format({ maximumSignificantDigits: 3 });

/** @param {number} bits */
export function memory(bits) {
  const bytes = Math.ceil(bits / 8);
  if (bytes < 1024) return `${whole(bytes)}\u00a0B`;
  const power = Math.floor(Math.log2(bytes) / 10);
  return `${threeDigits(bytes / 1024 ** power)}\u00a0${["KiB", "MiB", "GiB"][power - 1]}`;
}
