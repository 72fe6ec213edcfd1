// Numbers, times and errors as words.

/** @param {unknown} error */
export function explain(error) {
  return sentence(error instanceof Error ? error.message : String(error));
}

/** @param {string} text */
export function sentence(text) {
  return text.replace(/^./, (first) => first.toUpperCase()).replace(/(?<![.?!:])$/, ".");
}

/** @param {number} value */
export function figure(value) {
  // An enrolled picture is at a distance that is only rounding.
  return (Math.abs(value) < 1e-5 ? 0 : value).toLocaleString(
    undefined,
    value < 1_000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

/** @param {number} share */
export function percent(share) {
  return share.toLocaleString(undefined, { style: "percent", maximumFractionDigits: 1 });
}

/**
 * @param {number} number
 * @param {string} one
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString()} ${number === 1 ? one : many}`;
}

/** @param {string} timestamp */
export function when(timestamp) {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}
