// JSON that keeps every digit and the order of its keys. A number that a double would respell is held as its source text.

/** @type {any} TypeScript does not know `rawJSON` and a reviver's `source` yet. */
const Exact = JSON;

/** A string, with the colon after it if it is a key. */
const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?/g;

export const isSupported = "rawJSON" in JSON;

/**
 * `JSON.stringify` writes the value's numbers as they stood in `text`.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  /** @type {(key: string, value: unknown, context: { source: string }) => unknown} */
  const keep = (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? Exact.rawJSON(source) : value;
  return Exact.parse(text, keep);
}

/**
 * Like `tryParse`, and the keys of each object stay in order. JavaScript would put those that look like numbers first.
 * @param {string} text
 * @returns {any}
 */
export function tryParseInOrder(text) {
  if (tryParse(text) === undefined) return undefined;
  const marked = text.replace(STRING, (string, colon) => (colon ? `"_${string.slice(1)}` : string));
  return unmarked(parse(marked));
}

/**
 * @param {unknown} value
 * @returns {unknown}
 */
function unmarked(value) {
  if (Array.isArray(value)) return value.map(unmarked);
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => /** @type {const} */ ([key.slice(1), unmarked(item)]));
  return new Proxy(Object.fromEntries(entries), { ownKeys: () => entries.map(([key]) => key) });
}

/**
 * Gives `undefined` for text that is not JSON.
 * @param {string} text
 */
export function tryParse(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** @param {string} text */
export function isNumeral(text) {
  return /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(text);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !Exact.isRawJSON(value);
}

/**
 * A string as it is, and anything else as JSON.
 * @param {unknown} value
 */
export function spell(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** @param {unknown} value */
export function pretty(value) {
  return JSON.stringify(value, null, 2);
}
