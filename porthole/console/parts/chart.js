// Draws the totals of a grouped result: a line over periods, and bars for categories.
import { h } from "./dom.js";
import { isNumeral, spell } from "./json.js";

/** @import { Contents, Row } from "./answer.js" */

/**
 * @typedef {{ groups: { key: string, period?: string }[], totals: string[] }} Plot The keys of a result's rows.
 * @typedef {{ low: number, high: number, ticks: number[] }} Scale
 */

const MAX_BARS = 30;
const MAX_LINES = 6;
/** The most characters of a category's name. */
const MAX_NAME = 60;
/** How much of the width a period's label takes. */
const LABEL_ROOM = 0.3;
const DAY = 86_400_000;
/** Where the lines are drawn, in pixels from the top. */
const [TOP, BOTTOM] = [8, 168];

/** @type {Record<string, (name: string) => number>} Numbers the periods, so that one follows from the last by adding 1. */
const PERIODS = {
  day: (name) => Date.parse(name) / DAY,
  week: (name) => Math.round(Date.parse(name) / DAY / 7),
  month: (name) => Number(name.slice(0, 4)) * 12 + Number(name.slice(5)),
  quarter: (name) => Number(name.slice(0, 4)) * 4 + Number(name.slice(6)),
  year: (name) => Number(name),
};

/**
 * One chart for each total that is a number. Both sides of a comparison get the same scales.
 * @param {Plot} plot
 * @param {Contents} contents
 * @param {Contents | undefined} others
 */
export function charts({ groups, totals }, contents, others) {
  const rows = contents.lists.get("rows") ?? [];
  const sides = others ? [rows, others.lists.get("rows") ?? []] : [rows];
  if (groups.length === 0 || groups.length > 2) return undefined;
  const time = groups.find(({ period }) => period !== undefined && period in PERIODS);
  const figures = totals.map((total) => {
    const drawn = rows.filter((row) => Number.isFinite(numberOf(row[total])));
    const numbers = sides
      .flat()
      .map((row) => numberOf(row[total]))
      .filter(Number.isFinite);
    // Where only the other side has this chart, its place stays empty, so that both sides' charts are equally wide.
    if (drawn.length === 0) return numbers.length > 0 && h("div", {});
    const scale = scaleOf(numbers);
    const keys = groups.map(({ key }) => key);
    const { picture, count } = time
      ? lines(drawn, sides, total, time, keys, scale)
      : bars(drawn, sides, total, keys, scale);
    const title = `${total} by ${keys.join(" and ")}`;
    const isPartial = count < rows.length || contents.hasMore;
    const part =
      isPartial && h("small", {}, ` Only ${count} of ${contents.hasMore ? "over " : ""}${rows.length} rows are drawn.`);
    const name = `${time ? "Line" : "Bar"} chart of ${title}. The table has its values.`;
    return h(
      "figure",
      { class: "card" },
      h("figcaption", {}, title, part),
      h("div", { role: "img", "aria-label": name }, picture),
    );
  });
  return h("div", { class: "charts" }, figures);
}

/**
 * As in a table, a null is set apart from the text `null`.
 * @param {unknown} value
 */
function nameView(value) {
  if (value === null) return h("i", {}, "null");
  const characters = [...spell(value)];
  return characters.length > MAX_NAME ? `${characters.slice(0, MAX_NAME).join("")}…` : spell(value);
}

/** @param {unknown} value */
function numberOf(value) {
  return value != null && isNumeral(spell(value)) ? Number(spell(value)) : NaN;
}

/**
 * A scale that holds zero and all the numbers, and ends at round ones.
 * @param {number[]} numbers
 * @returns {Scale}
 */
function scaleOf(numbers) {
  const least = numbers.reduce((one, other) => Math.min(one, other), 0);
  const most = numbers.reduce((one, other) => Math.max(one, other), 0);
  const rough = (most - least || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10) * power;
  const first = Math.floor(least / step);
  const count = Math.max(Math.ceil(most / step) - first, 1);
  const ticks = Array.from({ length: count + 1 }, (_, index) => (first + index) * step);
  return { low: ticks[0], high: ticks[count], ticks };
}

/**
 * @param {Row[]} rows
 * @param {Row[][]} sides
 * @param {string} total
 * @param {string[]} keys
 * @param {Scale} scale
 */
function bars(rows, sides, total, keys, { low, high }) {
  const percent = (/** @type {number} */ length) => `${(100 * length) / (high - low)}%`;
  const shown = rows.slice(0, MAX_BARS).map((row) => {
    const value = numberOf(row[total]);
    const style = { marginLeft: percent(Math.min(value, 0) - low), width: percent(Math.abs(value)) };
    return [
      h(
        "span",
        { class: "name" },
        keys.map((key, index) => [index > 0 && ", ", nameView(row[key])]),
      ),
      h("span", {}, h("span", { class: "bar", style })),
      h("span", { class: "number" }, spell(row[total])),
    ];
  });
  // If each side's names and numbers took the room that they need, equal values would get unequal bars.
  const digits = sides.flat().reduce((most, row) => Math.max(most, spell(row[total]).length), 0);
  const style = sides.length > 1 ? { gridTemplateColumns: `40% 1fr min(${digits}ch, 40%)` } : {};
  return { picture: h("div", { class: "bars", style }, shown), count: shown.length };
}

/**
 * Periods stand at their true distances. A line breaks where a period has no row.
 * @param {Row[]} rows
 * @param {Row[][]} sides These give the span of time, and the categories.
 * @param {string} total
 * @param {Plot["groups"][number]} time
 * @param {string[]} keys
 * @param {Scale} scale
 */
function lines(rows, sides, total, time, keys, { low, high, ticks }) {
  const at = (/** @type {Row} */ row) => PERIODS[time.period ?? ""](spell(row[time.key]));
  const inOrder = (/** @type {Row[]} */ some) =>
    some.filter((row) => Number.isFinite(at(row))).sort((a, b) => at(a) - at(b));
  const span = inOrder(sides.flat());
  const [start, end] = [span.at(0), span.at(-1)].map((row) => (row ? at(row) : 0));
  const share = (/** @type {Row} */ row) => (end > start ? (at(row) - start) / (end - start) : 0.5);
  const x = (/** @type {Row} */ row) => `${100 * share(row)}%`;
  const y = (/** @type {number} */ value) => BOTTOM - ((BOTTOM - TOP) * (value - low)) / (high - low);

  const category = keys.find((key) => key !== time.key);
  const nameOf = (/** @type {Row} */ row) => (category ? JSON.stringify(row[category]) : "");
  // A category has the same colour on both sides of a comparison.
  const names = largest(sides, nameOf, total).sort();
  const series = names.map((name) => inOrder(rows).filter((row) => nameOf(row) === name));
  const drawn = series.map((points, index) => {
    const marks = points.map((row, place) => {
      const last = points[place - 1];
      const [cx, cy] = [x(row), y(numberOf(row[total]))];
      const follows = last && at(row) - at(last) === 1;
      return [
        follows && h("line", { x1: x(last), y1: y(numberOf(last[total])), x2: cx, y2: cy }),
        h("circle", { cx, cy, r: 3.5 }, h("title", {}, `${spell(row[time.key])}: ${spell(row[total])}`)),
      ];
    });
    return h("g", { class: `series series-${index}` }, marks);
  });

  const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
  const grid = ticks.map((tick) => [
    h("line", { class: "grid", x1: 0, x2: "100%", y1: y(tick), y2: y(tick) }),
    h("text", { x: -10, y: y(tick) + 4, "text-anchor": "end" }, short.format(tick)),
  ]);
  let free = 0;
  const labels = span.map((row) => {
    // The first and the last period have a label, and those between them where there is room.
    if (share(row) < free || (share(row) > 1 - LABEL_ROOM && share(row) < 1)) return undefined;
    free = share(row) + LABEL_ROOM;
    return h("text", { x: x(row), y: BOTTOM + 20, "text-anchor": "middle" }, spell(row[time.key]));
  });
  const legend =
    category &&
    series.map(([first], index) => first && h("span", { class: `key series-${index}` }, nameView(first[category])));
  const picture = [
    h("svg", { class: "lines", height: BOTTOM + 26 }, grid, labels, drawn),
    h("div", { class: "actions" }, legend),
  ];
  return { picture, count: series.reduce((sum, points) => sum + points.length, 0) };
}

/**
 * The categories that get a line: each side's largest, then each side's second largest, and so on.
 * @param {Row[][]} sides
 * @param {(row: Row) => string} nameOf
 * @param {string} total
 */
function largest(sides, nameOf, total) {
  const sizeOf = (/** @type {Row[]} */ rows) => rows.reduce((sum, row) => sum + Math.abs(numberOf(row[total]) || 0), 0);
  const ranked = sides.flatMap((rows) => {
    const sized = [...Map.groupBy(rows, nameOf)].map(([name, own]) => ({ name, size: sizeOf(own) }));
    return sized.sort((a, b) => b.size - a.size).map(({ name }, rank) => ({ name, rank }));
  });
  // The names break a tie, so that the order of the sides does not.
  ranked.sort((a, b) => a.rank - b.rank || (a.name < b.name ? -1 : 1));
  return [...new Set(ranked.map(({ name }) => name))].slice(0, MAX_LINES);
}
