// The menus in which a question is put together.
import { h } from "../../parts/dom.js";
import { choice, choices, field, menu, text } from "../../parts/fields.js";
import { smallButton } from "../../parts/widgets.js";
import { focusOn } from "../../state/store.js";
import { quoted } from "./offer.js";
import { outputsOf } from "./question.js";

/** @import { Child } from "../../parts/dom.js" */
/** @import { Option } from "../../parts/fields.js" */
/** @import { Field, Offer } from "./offer.js" */
/** @import { Question } from "./question.js" */

const NUMBERS = ["integer", "number", "any"];
const TIMES = ["date", "timestamp"];
const ORDERED = [...NUMBERS, ...TIMES, "time of day", "text"];
const PERIODS = ["day", "week", "month", "quarter", "year", "weekday", "hour"];

/** Each function with its name in the menu, and the types that it takes unless it takes all. */
const FUNCTIONS = [
  { value: "count", label: "Count" },
  { value: "sum", label: "Sum", types: NUMBERS },
  { value: "avg", label: "Average", types: NUMBERS },
  { value: "median", label: "Median", types: NUMBERS },
  { value: "min", label: "Least", types: ORDERED },
  { value: "max", label: "Greatest", types: ORDERED },
  { value: "count_distinct", label: "Different values" },
];

/** The same for the operators. */
const OPERATORS = [
  { value: "=", label: "is" },
  { value: "!=", label: "is not" },
  ...["<", "<=", ">", ">="].map((value) => ({ value, label: value, types: ORDERED })),
  { value: "contains", label: "contains", types: ["text", "any", "list"] },
  { value: "prefix", label: "begins with", types: ["text", "any"] },
  { value: "suffix", label: "ends with", types: ["text", "any"] },
  { value: "in", label: "is one of", types: [...ORDERED, "label", "uuid"] },
  { value: "not_in", label: "is none of", types: [...ORDERED, "label", "uuid"] },
  { value: "is_null", label: "is null" },
  { value: "is_not_null", label: "is not null" },
];

/**
 * @param {Question} question
 * @param {Offer} offer
 */
export function questionFields(question, offer) {
  const single = offer.fields.filter(({ isMany }) => !isMany);
  const outputs = outputsOf(question, offer);
  const totals = outputs
    .filter(({ isTotal }) => isTotal)
    .map(({ expression }) => ({ value: expression, group: "Totals" }));
  const isGrouped = question.totals.length > 0 || question.distinct;
  const ordered = single.filter(hasOrder);
  const isSortable = (/** @type {string} */ expression) =>
    !single.some((one) => one.path === expression && !hasOrder(one));
  const shown = outputs
    .filter(({ expression }) => isSortable(expression))
    .map(({ expression }) => ({ value: expression, group: "In the result" }));
  const unshown = ordered.filter(({ path }) => !outputs.some(({ expression }) => expression === path));
  const sortable = isGrouped ? shown : [...shown, ...optionsOf(unshown)];
  const first = single[0]?.path ?? "";
  const match = [
    { value: "all", label: "All must hold" },
    { value: "any", label: "Any one is enough" },
  ];
  const grouping = question.totals.length > 0 ? "Rows are grouped by these." : "With none, all columns are shown.";
  return [
    offer.leftOut.length > 0 &&
      h("small", {}, `Too large to describe, and so not in these menus: ${offer.leftOut.join(", ")}.`),
    part(
      "Field",
      question.fields,
      { path: unshown[0]?.path ?? first, period: "" },
      (row, name) => fieldRow(row, name, isGrouped ? ordered : single),
      h("small", {}, grouping),
    ),
    part("Total", question.totals, { how: "count", of: "" }, (row, name) => totalRow(row, name, offer)),
    part(
      "Filter",
      question.filters,
      { field: first, op: "=", value: "", values: [], lines: "" },
      (row, name) => filterRow(row, name, single, totals),
      question.filters.length > 1 && menu(question, "match", match, { "aria-label": "Which filters must hold" }),
    ),
    (offer.relations.length > 0 || question.related.length > 0) &&
      part("Relation", question.related, { path: offer.relations[0], match: "some" }, (row, name) =>
        relatedRow(row, name, offer),
      ),
    part("Order", question.order, { by: sortable[0]?.value ?? "", direction: "" }, (row, name) =>
      orderRow(row, name, sortable),
    ),
    h(
      "div",
      { class: "line" },
      field("search", { label: "Search" }, (own) => text(question, "search", own)),
      field("limit", { label: "Most rows" }, (own) =>
        text(question, "limit", {
          ...own,
          inputmode: "numeric",
          pattern: String.raw`\s*\d{1,9}\s*`,
          title: "A whole number",
        }),
      ),
    ),
    question.totals.length === 0 &&
      choice("Equal rows only once", question.distinct, (distinct) => (question.distinct = distinct)),
  ];
}

/**
 * One part of a question: a list of lines, to which more can be added.
 * @template T
 * @param {string} noun
 * @param {T[]} rows
 * @param {T} blank
 * @param {(row: T, name: string) => Child} show
 * @param {Child} [more]
 */
function part(noun, rows, blank, show, more) {
  const id = noun.toLowerCase();
  const add = () => {
    rows.push(blank);
    focusOn(`#${id}-${rows.length} select`);
  };
  const lines = rows.map((row, index) => {
    const onClick = () => {
      rows.splice(index, 1);
      focusOn(`#add-${id}`);
    };
    const remove = smallButton("×", { "aria-label": `Remove ${id} ${index + 1}`, onClick });
    return h(
      "div",
      { class: "entry", id: `${id}-${index + 1}` },
      h("div", { class: "line" }, show(row, `${noun} ${index + 1}`)),
      remove,
    );
  });
  const title = noun === "Order" ? noun : `${noun}s`;
  const top = h(
    "div",
    { class: "toolbar" },
    h("h2", {}, title),
    smallButton(`Add ${id}`, { id: `add-${id}`, onClick: add }),
  );
  return h("section", { class: "part" }, top, lines, more);
}

/**
 * Only values with an order can be sorted, grouped or told apart.
 * @param {Field} field
 */
function hasOrder({ type }) {
  return type !== "json";
}

/**
 * @param {Field[]} fields
 * @returns {Option[]}
 */
function optionsOf(fields) {
  return fields.map(({ path, group }) => ({ value: path, group }));
}

/**
 * @param {Question["fields"][number]} row
 * @param {string} name
 * @param {Field[]} fields
 */
function fieldRow(row, name, fields) {
  const type = fields.find(({ path }) => path === row.path)?.type ?? "";
  const periods = PERIODS.filter((period) => period !== "hour" || type !== "date");
  const options = [{ value: "", label: "as it is" }, ...periods.map((value) => ({ value, label: `by ${value}` }))];
  return [
    menu(row, "path", optionsOf(fields), { "aria-label": name, onChange: () => (row.period = "") }),
    (TIMES.includes(type) || row.period) && menu(row, "period", options, { "aria-label": `${name}, period` }),
  ];
}

/**
 * @param {Question["totals"][number]} row
 * @param {string} name
 * @param {Offer} offer
 */
function totalRow(row, name, offer) {
  const { columns = [], totals = [] } = offer.table;
  // In a call, the name of a total that is also a column's means the column.
  const usable = totals.filter((total) => !columns.some(({ name }) => name.toLowerCase() === total.name.toLowerCase()));
  const own = usable.map((total) => ({
    value: `:${quoted(total.name)}`,
    label: total.name,
    group: "Declared",
  }));
  /** @type {() => Option[]} */
  const operands = () => {
    if (row.how.startsWith(":")) return [];
    if (row.how === "count")
      return [{ value: "", label: "of rows" }, ...offer.collections.map((value) => ({ value, label: `of ${value}` }))];
    const types = FUNCTIONS.find(({ value }) => value === row.how)?.types;
    return optionsOf(offer.fields.filter((one) => types?.includes(one.type) ?? hasOrder(one)));
  };
  const onChange = () => {
    if (!operands().some(({ value }) => value === row.of)) row.of = "";
  };
  return [
    menu(row, "how", [...FUNCTIONS, ...own], { "aria-label": name, onChange }),
    !row.how.startsWith(":") &&
      menu(row, "of", operands(), { "aria-label": `${name}, of`, required: row.how !== "count" }),
  ];
}

/**
 * @param {Question["filters"][number]} row
 * @param {string} name
 * @param {Field[]} fields
 * @param {Option[]} totals
 */
function filterRow(row, name, fields, totals) {
  const chosen = () => fields.find(({ path }) => path === row.field);
  const operators = () =>
    OPERATORS.filter((one) => !("types" in one) || one.types?.includes(chosen()?.type ?? "number"));
  const onChange = () => {
    if (!operators().some(({ value }) => value === row.op)) row.op = "=";
  };
  return [
    menu(row, "field", [...optionsOf(fields), ...totals], { "aria-label": name, onChange }),
    menu(row, "op", operators(), { "aria-label": `${name}, operator` }),
    valueControl(row, `${name}, value`, chosen()),
  ];
}

/**
 * @param {Question["filters"][number]} row
 * @param {string} name
 * @param {Field | undefined} field
 */
function valueControl(row, name, field) {
  if (row.op === "is_null" || row.op === "is_not_null") return undefined;
  const labels = (field?.type === "boolean" ? ["true", "false"] : field?.labels)?.map((value) => ({ value }));
  const attributes = { "aria-label": name, class: "value", required: true };
  if (row.op === "in" || row.op === "not_in") {
    if (labels) return choices(row, "values", labels, { "aria-label": name, class: "value" });
    return text(row, "lines", { ...attributes, placeholder: "One on each line" }, "textarea");
  }
  if (labels) return menu(row, "value", labels, attributes);
  return text(row, "value", {
    ...attributes,
    placeholder: TIMES.includes(field?.type ?? "") ? "2026-03-01, 2026-Q1 or last week" : "",
  });
}

/**
 * @param {Question["related"][number]} row
 * @param {string} name
 * @param {Offer} offer
 */
function relatedRow(row, name, offer) {
  const match = [
    { value: "some", label: "has some" },
    { value: "none", label: "has no" },
  ];
  return [
    menu(row, "match", match, { "aria-label": `${name}, match` }),
    menu(
      row,
      "path",
      offer.relations.map((value) => ({ value })),
      { "aria-label": name },
    ),
  ];
}

/**
 * @param {Question["order"][number]} row
 * @param {string} name
 * @param {Option[]} sortable
 */
function orderRow(row, name, sortable) {
  const directions = [
    { value: "", label: "least first" },
    { value: "desc", label: "greatest first" },
  ];
  return [
    menu(row, "by", sortable, { "aria-label": name, required: true }),
    menu(row, "direction", directions, { "aria-label": `${name}, direction` }),
  ];
}
