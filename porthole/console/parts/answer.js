// Shows the pages of a tool's answer: each list of objects as a table, and whatever else it holds as JSON.
import { h } from "./dom.js";
import { isNumeral, isObject, pretty, spell, tryParseInOrder } from "./json.js";
import { empty, table } from "./widgets.js";

/** @import { Answer } from "../state/api.js" */

/**
 * @typedef {Record<string, unknown>} Row
 * @typedef {object} Contents
 * @property {Map<string, Row[]>} lists The rows of all pages, by the key that they stand under.
 * @property {string[]} rest What each page holds besides, as text.
 * @property {boolean} hasMore
 * @property {string} [cursor]
 */

/** Rows of unlike shapes would make a table of mostly nothing. */
const MAX_COLUMNS = 200;
const PAGING = ["has_more", "next_cursor"];

/** @type {WeakMap<Answer, unknown>} The page is drawn often, and an answer may be large. */
const parsed = new WeakMap();

/**
 * @param {Answer[]} pages
 * @returns {Contents}
 */
export function contentsOf(pages) {
  /** @type {Contents} */
  const contents = { lists: new Map(), rest: [], hasMore: false };
  for (const page of pages) {
    if (!parsed.has(page)) parsed.set(page, tryParseInOrder(page.texts[0]));
    const value = parsed.get(page);
    const entries = isObject(value) ? Object.entries(value) : [/** @type {const} */ (["", value])];
    const lists = entries.filter(([, item]) => isRows(item));
    for (const [key, rows] of lists) contents.lists.set(key, [...(contents.lists.get(key) ?? []), ...rows]);
    const others = entries.filter(([key, item]) => !isRows(item) && !PAGING.includes(key));
    if (lists.length === 0) contents.rest.push(value === undefined ? page.texts[0] || "(empty)" : pretty(value));
    else contents.rest.push(others.length > 0 ? pretty(Object.fromEntries(others)) : "");
    contents.hasMore = isObject(value) && value.has_more === true;
    contents.cursor = isObject(value) && typeof value.next_cursor === "string" ? value.next_cursor : undefined;
  }
  return contents;
}

/**
 * @param {Contents} contents
 * @param {(row: Row) => boolean} [isMarked]
 */
export function contentsView({ lists, rest }, isMarked = () => false) {
  const isSame = rest.every((text) => text === rest[0]);
  const besides = (isSame ? rest.slice(0, 1) : rest).map(
    (text, index) =>
      text && h("div", { class: "rest" }, !isSame && h("h3", {}, `Page ${index + 1}`), h("pre", {}, text)),
  );
  const isAlone = lists.size === 1 && rest.every((text) => text === "");
  const tables = [...lists].map(([key, rows]) => {
    const name = isAlone || key === "" || key === "rows" ? "Rows" : `Rows of ${key}`;
    const shown = rows.length > 0 ? grid(name, rows, isMarked) : empty(`No ${name.replace("Rows", "rows")}`);
    return h("div", { class: "list" }, name !== "Rows" && rows.length > 0 && h("h3", {}, key), shown);
  });
  return [tables, besides];
}

/** @param {Contents} contents */
export function rowsIn({ lists }) {
  return [...lists.values()].flat();
}

/**
 * Finds the rows that only one caller got. A column that only one of them may see makes no other row of it.
 * @param {Contents} ours
 * @param {Contents} theirs
 */
export function compared(ours, theirs) {
  const [here, there] = [ours, theirs].map(rowsIn);
  const otherColumns = columnsOf(there);
  const { shared = [], own = [] } = Object.groupBy(columnsOf(here), (key) =>
    otherColumns.includes(key) ? "shared" : "own",
  );
  const textOf = (/** @type {Row} */ row) => JSON.stringify(shared.map((key) => row[key]));
  // Each of their rows answers for one of ours, so a row that we get more often counts too.
  const unmatched = Map.groupBy(shared.length > 0 ? there : [], textOf);
  const onlyHere = new Set(here.filter((row) => !unmatched.get(textOf(row))?.pop()));
  const isOnlyHere = (/** @type {Row} */ row) => onlyHere.has(row);
  let words = `${onlyHere.size} only here`;
  if (theirs.hasMore) words += ", but the other side has more pages";
  if (own.length > 0 && there.length > 0) words += `. Columns only here: ${own.join(", ")}`;
  return { isOnlyHere, words };
}

/** @param {unknown} value */
function isRows(value) {
  return Array.isArray(value) && value.every(isObject) && columnsOf(value).length <= MAX_COLUMNS;
}

/** @param {Row[]} rows */
function columnsOf(rows) {
  return [...new Set(rows.flatMap(Object.keys))];
}

/**
 * @param {string} name
 * @param {Row[]} rows
 * @param {(row: Row) => boolean} isMarked
 */
function grid(name, rows, isMarked) {
  const columns = columnsOf(rows).map((key) => {
    const values = rows.map((row) => (Object.hasOwn(row, key) ? row[key] : undefined));
    const isNumber = values.every((value) => value == null || isNumeral(spell(value)));
    const isLong = values.some((value) => spell(value)?.length > 30);
    return { key, values, style: isNumber ? "number" : isLong ? "long" : undefined };
  });
  const lines = rows.map((row, index) => {
    const cells = columns.map(({ values, style }) =>
      h("td", { class: style }, values[index] === null ? h("i", {}, "null") : spell(values[index])),
    );
    return h(
      "tr",
      isMarked(row) ? { class: "marked", title: "The other side does not show this row, or not as often" } : {},
      cells,
    );
  });
  const headers = columns.map(({ key, style }) => h("th", { class: style }, key));
  return table(name, headers, lines);
}
