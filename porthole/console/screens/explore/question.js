// Turns what is chosen in Explore into the arguments of a query tool.

/** @import { Plot } from "../../parts/chart.js" */
/** @import { Offer } from "./offer.js" */

/**
 * @typedef {object} Question
 * @property {{ path: string, period: string }[]} fields
 * @property {{ how: string, of: string }[]} totals `how` is a function, or a table's own total after a colon.
 * @property {{ field: string, op: string, value: string, values: string[], lines: string }[]} filters
 * @property {string} match Whether `all` or `any` of the filters must hold.
 * @property {{ path: string, match: string }[]} related
 * @property {{ by: string, direction: string }[]} order
 * @property {string} search
 * @property {boolean} distinct
 * @property {string} limit
 * @typedef {{ expression: string, key: string, isTotal: boolean, period?: string }} Output `key` names it in a row.
 */

/** @returns {Question} */
export function blankQuestion() {
  return {
    fields: [],
    totals: [],
    filters: [],
    match: "all",
    related: [],
    order: [],
    search: "",
    distinct: false,
    limit: "",
  };
}

/**
 * What each row of the result will have. With nothing chosen, that is left to the tool.
 * @param {Question} question
 * @param {Offer} offer
 * @returns {Output[]}
 */
export function outputsOf({ fields, totals }, offer) {
  const { columns = [], totals: own = [] } = offer.table;
  const taken = new Set([...columns, ...own].map(({ name }) => name.toLowerCase()));
  /** @type {Map<string, string>} The expression that each name has been given to. */
  const given = new Map();
  /** @type {(expression: string, words: string[]) => string} A name that is also something else's would be refused. */
  const alias = (expression, words) => {
    const name = words.join("_").replaceAll(".", "_");
    const folded = name.toLowerCase();
    if (!given.has(folded)) given.set(folded, expression);
    return /^\w{1,100}$/.test(name) && !taken.has(folded) && given.get(folded) === expression ? name : expression;
  };
  const ofFields = fields.map(({ path, period }) => {
    const isDate = offer.fields.some((field) => field.path === path && field.type === "date");
    if (!period) return { expression: path, key: path, isTotal: false, period: isDate ? "day" : undefined };
    const expression = `${period}(${path})`;
    return { expression, key: alias(expression, [path, period]), isTotal: false, period };
  });
  const ofTotals = totals.map(({ how, of }) => {
    // By itself, `count` would mean the table's column or total of that name.
    if (how === "count" && !of && taken.has(how))
      return { expression: "count(*)", key: alias("count(*)", ["count_rows"]), isTotal: true };
    const expression = how.startsWith(":") ? how.slice(1) : of ? `${how}(${of})` : how;
    return { expression, key: of ? alias(expression, [how, of]) : expression, isTotal: true };
  });
  // What is chosen twice is selected once.
  return [...new Map([...ofFields, ...ofTotals].map((output) => [output.expression, output])).values()];
}

/**
 * The arguments as a model would write them, without what is left at its default.
 * @param {Question} question
 * @param {Offer} offer
 */
export function argumentsOf(question, offer) {
  const outputs = outputsOf(question, offer);
  const keyOf = (/** @type {string} */ expression) =>
    outputs.find((one) => one.expression === expression)?.key ?? expression;
  const limit = question.limit.trim();
  const all = {
    table: offer.table.name,
    select: outputs.map(({ expression, key }) => (key === expression ? expression : `${expression} as ${key}`)),
    [question.match === "any" && question.filters.length > 1 ? "any_of" : "filters"]: question.filters.map((filter) =>
      filterOf(filter, offer),
    ),
    related: question.related,
    search: question.search.trim(),
    distinct: question.distinct && question.totals.length === 0,
    order_by: question.order.map(({ by, direction }) => `${keyOf(by)} ${direction}`.trim()),
    // The tool says what is wrong with a limit that is no number.
    limit: /^\d{1,9}$/.test(limit) ? Number(limit) : limit,
  };
  const isDefault = (/** @type {unknown} */ value) =>
    value === "" || value === false || (Array.isArray(value) && value.length === 0);
  return structuredClone(Object.fromEntries(Object.entries(all).filter(([, value]) => !isDefault(value))));
}

/**
 * @param {Question["filters"][number]} filter
 * @param {Offer} offer
 */
function filterOf({ field, op, value, values, lines }, offer) {
  if (op === "is_null" || op === "is_not_null") return { field, op };
  const { type, labels } = offer.fields.find(({ path }) => path === field) ?? {};
  // Spaces can be part of a text. Around a number or a date they are a slip.
  const clean = (/** @type {string} */ typed) => (type === "text" || labels ? typed : typed.trim());
  if (op !== "in" && op !== "not_in") return { field, op, value: clean(value) };
  return {
    field,
    op,
    values: labels
      ? values
      : lines
          .split("\n")
          .filter((line) => line.trim() !== "")
          .map(clean),
  };
}

/**
 * @param {Output[]} outputs
 * @returns {Plot}
 */
export function plotOf(outputs) {
  const groups = outputs.filter(({ isTotal }) => !isTotal).map(({ key, period }) => ({ key, period }));
  return { groups, totals: outputs.filter(({ isTotal }) => isTotal).map(({ key }) => key) };
}
