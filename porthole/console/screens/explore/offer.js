// What the describe tool says that a caller may use in a query. Explore knows nothing else of the tables.
import { parse } from "../../parts/json.js";
import { callTool } from "../../state/api.js";

/** @import { Session } from "../../state/sessions.js" */

/**
 * @typedef {{ name: string, description?: string, type: string, labels?: string[] }} Column
 * @typedef {{ name: string, table: string, to: "one" | "many" }} Relation
 * @typedef {{ name: string, description?: string, columns?: Column[], relations?: Relation[], totals?: Column[],
 *   isTooLarge?: boolean }} Table
 * @typedef {Column & { path: string, group: string, isMany: boolean }} Field `path` is written as in a call.
 * @typedef {object} Offer
 * @property {Table} table
 * @property {Field[]} fields Its columns, and those along its relations.
 * @property {string[]} relations The paths of its own relations.
 * @property {string[]} collections The paths that end in many rows.
 * @property {string[]} leftOut The related tables that are too large to describe.
 */

/** How many relations a path in a menu follows. */
const DEPTH = 2;
/** The most tables that one call describes. */
const BATCH = 50;

/**
 * @param {Session} session
 * @param {string} describer
 * @param {Record<string, unknown>} values
 * @returns {Promise<{ tables: Table[], note?: string }>}
 */
export async function describe(session, describer, values) {
  const { texts, isError, requestId } = await callTool(session, { name: describer, arguments: values });
  if (!isError) return parse(texts[0]);
  const isTooLarge = texts[0].startsWith("too_large");
  throw Object.assign(new Error(`${describer} failed: ${texts[0]}`), { requestId, isTooLarge });
}

/**
 * @param {Session} session
 * @param {string} describer
 * @param {string} name
 * @returns {Promise<Offer>}
 */
export async function offerFrom(session, describer, name) {
  /** @type {Map<string, Table>} */
  const known = new Map();
  const [table] = await learn(session, describer, known, [name]);
  if (table.isTooLarge) throw new Error(`${name} is too large to describe at once. Ask about it under Tools.`);
  /** @type {Offer} */
  const offer = {
    table,
    fields: [],
    relations: (table.relations ?? []).map((one) => quoted(one.name)),
    collections: [],
    leftOut: [],
  };
  let reached = [{ table, path: "", isMany: false, isPastOne: false }];
  for (let depth = 0; reached.length > 0; depth++) {
    for (const { table: far, path, isMany } of reached) {
      const group = path.slice(0, -1) || name;
      // A name with a backtick cannot be quoted, so no path can end in it.
      const columns = (far.columns ?? []).filter((column) => path === "" || !column.name.includes("`"));
      offer.fields.push(...columns.map((column) => ({ ...column, path: path + quoted(column.name), group, isMany })));
    }
    const steps =
      depth < DEPTH
        ? reached.flatMap((from) => (from.table.relations ?? []).map((relation) => ({ from, relation })))
        : [];
    // A query takes no step to many after a step to one, and a step back to the start only repeats it.
    const allowed = steps.filter(({ from, relation }) =>
      relation.to === "many" ? !from.isPastOne : !(from.isMany && relation.table === name),
    );
    const tables = await learn(
      session,
      describer,
      known,
      allowed.map(({ relation }) => relation.table),
    );
    reached = allowed.map(({ from, relation }, index) => {
      const path = from.path + quoted(relation.name);
      if (relation.to === "many") offer.collections.push(path);
      return {
        table: tables[index],
        path: `${path}.`,
        isMany: from.isMany || relation.to === "many",
        isPastOne: relation.to === "one",
      };
    });
  }
  offer.leftOut = [...known.values()].filter(({ isTooLarge }) => isTooLarge).map((one) => one.name);
  return offer;
}

/**
 * Describes the tables that are not known yet. An answer has as many as fit, so it may take several.
 * @param {Session} session
 * @param {string} describer
 * @param {Map<string, Table>} known
 * @param {string[]} names
 */
async function learn(session, describer, known, names) {
  let missing = [...new Set(names)].filter((name) => !known.has(name));
  while (missing.length > 0) {
    const { tables } = await describe(session, describer, { tables: missing.slice(0, BATCH) }).catch((error) => {
      // Not even the first one fits.
      if (error.isTooLarge) return { tables: [{ name: missing[0], isTooLarge: true }] };
      throw error;
    });
    if (tables.length === 0) throw new Error(`${describer} says nothing of ${missing[0]}.`);
    tables.forEach((table, index) => known.set(missing[index], table));
    missing = missing.slice(tables.length);
  }
  return names.flatMap((name) => known.get(name) ?? []);
}

/**
 * A name as an expression has it. One with a backtick can only stand by itself.
 * @param {string} name
 */
export function quoted(name) {
  return /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) || name.includes("`") ? name : `\`${name}\``;
}
