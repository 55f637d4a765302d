// A form made from a tool's listed schema, in which each value has one type. The server validates; this only turns what was
// typed into JSON, and back.
import { h } from "../../parts/dom.js";
import { choice, choices, field, menu, text } from "../../parts/fields.js";
import { isNumeral, isObject, parse, pretty, spell, tryParse } from "../../parts/json.js";
import { noticeAt } from "../../parts/widgets.js";
import { notify } from "../../state/notices.js";
import { draft } from "../../state/store.js";

/** @import { Child } from "../../parts/dom.js" */
/** @import { Attributes, Draft } from "../../parts/fields.js" */

/**
 * @typedef {Record<string, any>} Schema
 * @typedef {{ typed: Draft, json?: string, jsonAtFirst?: string }} Form `json` is set while it is edited as JSON.
 * @typedef {object} Control
 * @property {string} kind What it takes, in a word or two.
 * @property {(draft: Draft, key: string, attributes: Attributes) => Child} show
 * @property {(typed: any) => unknown} read Throws if it cannot. It is not asked about an empty field.
 * @property {(value: any) => unknown} write What would be typed for a value.
 * @typedef {Control & { name: string, key: string, isRequired: boolean, hint?: string }} Argument
 */

const PAGING = ["limit", "cursor"];
const SCALARS = ["string", "integer", "number"];

/** @param {import("../../state/api.js").Tool} tool */
export function argumentsForm({ name, inputSchema }) {
  const form = draft(["arguments", name], /** @type {Form} */ ({ typed: {} }));
  const all = argumentsOf(inputSchema);
  const fields = all.map(({ name, key, kind, hint, isRequired, show }, index) => {
    const words = { label: name, hint, aside: isRequired ? `${kind}, required` : kind };
    return field(`argument-${index}`, words, (own) => show(form.typed, key, { ...own, required: isRequired }));
  });
  const grid = all.length > 0 ? h("div", { class: "fields" }, fields) : h("small", {}, "It has no arguments.");
  // For what no field can say, such as an empty string or list.
  const json = field("json", { label: "Arguments as JSON" }, (own) =>
    text(form, "json", { ...own, rows: 6 }, "textarea"),
  );

  const isJson = form.json !== undefined;
  const read = () => {
    const values = isJson
      ? tryParse(form.json ?? "")
      : valuesOf(all, form.typed, (argument, typed) => argument.read(typed));
    if (!isObject(values)) throw new Error("The arguments must be one JSON object.");
    return values;
  };
  const toggle = choice("Edit as JSON", isJson, () => (isJson ? toFields(all, form) : toJson(all, form)));
  return { fields: [isJson ? json : grid, noticeAt("json")], toggle, read };
}

/**
 * @param {Schema} schema
 * @returns {Argument[]}
 */
function argumentsOf({ properties = {}, required = [] }) {
  const rank = (/** @type {string} */ name) => (required.includes(name) ? -2 : PAGING.indexOf(name));
  const names = Object.keys(properties).sort((a, b) => rank(a) - rank(b));
  return names.map((name) => {
    const one = control(name, properties[name]);
    // What was typed for an argument of another kind would be misread.
    const key = `${one.kind}: ${name}`;
    return { ...one, name, key, isRequired: required.includes(name), hint: properties[name].description };
  });
}

/**
 * @param {Argument[]} all
 * @param {Draft} typed
 * @param {(argument: Argument, typed: unknown) => unknown} read
 */
function valuesOf(all, typed, read) {
  const given = all.filter(({ key }) => typed[key]?.length > 0);
  return Object.fromEntries(given.map((argument) => [argument.name, read(argument, typed[argument.key])]));
}

/**
 * A field that cannot be read goes into the JSON as the text that it has.
 * @param {Argument[]} all
 * @param {Form} form
 */
function toJson(all, form) {
  const values = valuesOf(all, form.typed, (argument, typed) => {
    try {
      return argument.read(typed);
    } catch {
      return typed;
    }
  });
  form.json = form.jsonAtFirst = pretty(values);
}

/**
 * Goes back to the fields only if they can hold all that the JSON says.
 * @param {Argument[]} all
 * @param {Form} form
 */
function toFields(all, form) {
  const { json } = form;
  try {
    if (json !== form.jsonAtFirst) form.typed = typedFor(all, tryParse(json ?? ""));
    form.json = undefined;
  } catch (cause) {
    const error = new Error(`${/** @type {Error} */ (cause).message} Change that, or go on in JSON.`);
    notify("json", { error, holds: () => form.json === json });
  }
}

/**
 * @param {Argument[]} all
 * @param {unknown} values
 */
function typedFor(all, values) {
  if (!isObject(values)) throw new Error("This is not one JSON object.");
  const entries = Object.entries(values).map(([name, value]) => {
    const argument = all.find((one) => one.name === name);
    /** @type {any} */
    const typed = argument?.write(value);
    if (!argument || !(typed?.length > 0) || JSON.stringify(argument.read(typed)) !== JSON.stringify(value)) {
      throw new Error(`No field can hold what the JSON has for ${name}.`);
    }
    return [argument.key, typed];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {string} name
 * @param {Schema} schema
 * @returns {Control}
 */
function control(name, schema) {
  /** @type {Control["show"]} */
  const area = (draft, key, attributes) => text(draft, key, { ...attributes, rows: 2 }, "textarea");
  const own = optionsOf(schema);
  if (own) {
    const options = [{ value: "", label: "Not given" }, ...own];
    return {
      kind: "one of",
      show: (draft, key, more) => menu(draft, key, options, more),
      read: parse,
      write: JSON.stringify,
    };
  }
  if (SCALARS.includes(schema.type)) {
    // A field of one line would hide a line end.
    const write = (/** @type {unknown} */ value) => (/[\r\n]/.test(spell(value)) ? undefined : spell(value));
    return { kind: schema.type, show: text, read: (typed) => scalar(name, schema.type, typed), write };
  }
  const ofItems = schema.type === "array" && optionsOf(schema.items);
  if (ofItems) {
    return {
      kind: "any of",
      show: (draft, key, { id }) => choices(draft, key, ofItems, { id, "aria-label": name }),
      read: (typed) => typed.map((/** @type {string} */ one) => parse(one)),
      write: (value) => [value].flat().map((one) => JSON.stringify(one)),
    };
  }
  if (schema.type === "array" && SCALARS.includes(schema.items.type)) {
    const lines = (/** @type {string} */ typed) => typed.split("\n").filter((line) => line.trim() !== "");
    return {
      kind: "list, one per line",
      show: area,
      read: (typed) => lines(typed).map((line) => scalar(name, schema.items.type, line)),
      write: (value) => [value].flat().map(spell).join("\n"),
    };
  }
  const read = (/** @type {string} */ typed) => {
    if (tryParse(typed) === undefined) throw new Error(`${name}: must be JSON. Put text in double quotes.`);
    return parse(typed);
  };
  return { kind: "JSON", show: area, read, write: pretty };
}

/**
 * Every value that is allowed, as JSON, if they can be listed.
 * @param {Schema} schema
 */
function optionsOf(schema) {
  /** @type {unknown[] | undefined} */
  const values = schema.type === "boolean" ? [true, false] : schema.enum;
  return values?.map((value) => ({ value: JSON.stringify(value), label: spell(value) || '""' }));
}

/**
 * The text as it is for a string, and otherwise the number that was typed.
 * @param {string} name
 * @param {string} type
 * @param {string} typed
 */
function scalar(name, type, typed) {
  if (type === "string") return typed;
  const digits = typed.trim();
  if (isNumeral(digits) && (type === "number" || /^-?\d+$/.test(digits))) return parse(digits);
  throw new Error(`${name}: must be ${type === "number" ? "a number, such as 12.5" : "a whole number, such as 12"}.`);
}
