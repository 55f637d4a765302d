// What the describe tool says that a caller may use in a query. Explore knows nothing else of the tables.
import { parse } from "../../parts/json.js";
import { callTool } from "../../state/api.js";

/** @import { Session } from "../../state/sessions.js" */

/**
 * @typedef {{ name: string, description?: string, type: string, labels?: string[] }} Column
 * @typedef {{ name: string, table: string, to: "one" | "many" }} Relation
 * @typedef {{ name: string, description?: string, columns?: Column[], relations?: Relation[], totals?: Column[] }} Table
 * @typedef {Column & { path: string, group: string, isMany: boolean }} Field `path` is written as in a call.
 * @typedef {object} Offer
 * @property {Table} table
 * @property {Field[]} fields Its columns, and those along its relations.
 * @property {string[]} relations The paths of its own relations.
 * @property {string[]} collections The paths that end in many rows.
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
  if (isError) throw Object.assign(new Error(`${describer} failed: ${texts[0]}`), { requestId });
  return parse(texts[0]);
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
  /** @type {Offer} */
  const offer = {
    table,
    fields: [],
    relations: (table.relations ?? []).map((one) => quoted(one.name)),
    collections: [],
  };
  let reached = [{ table, path: "", isMany: false, isPastOne: false }];
  for (let depth = 0; reached.length > 0; depth++) {
    for (const { table: far, path, isMany } of reached) {
      const group = path.slice(0, -1) || name;
      offer.fields.push(
        ...(far.columns ?? []).map((column) => ({ ...column, path: path + quoted(column.name), group, isMany })),
      );
    }
    const steps =
      depth < DEPTH
        ? reached.flatMap((from) => (from.table.relations ?? []).map((relation) => ({ from, relation })))
        : [];
    // A query takes no step to many after a step to one, and a step back to the start only repeats it.
    const allowed = steps.filter(
      ({ from, relation }) => !(from.isPastOne && relation.to === "many") && !(from.isMany && relation.table === name),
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
    const { tables } = await describe(session, describer, { tables: missing.slice(0, BATCH) });
    if (tables.length === 0) throw new Error(`${describer} says nothing of ${missing[0]}.`);
    tables.forEach((table, index) => known.set(missing[index], table));
    missing = missing.slice(tables.length);
  }
  return names.flatMap((name) => known.get(name) ?? []);
}

/**
 * A name as an expression has it.
 * @param {string} name
 */
export function quoted(name) {
  return /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) ? name : `\`${name}\``;
}
