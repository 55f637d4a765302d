// What the API says of the declared tables, and the words for the three kinds that are told apart.

/**
 * @typedef {{ warnings: string[], errors: string[] }} Findings
 * @typedef {Findings & { name: string, is_checked: boolean, tables: Table[], tools_with_own_table: string[] }} Source
 * @typedef {{ name: string, table: string, through: string[], reverse: string | null, when: string[],
 *   is_hidden: boolean }} Relation
 * @typedef {{ name: string, type: string | null, description: string, scopes: string[],
 *   computed_from: string | null }} Column
 * @typedef {{ kind: "column" | "via" | "placed" | "shared", by: string, parent: string | null, words: string }} Way
 * @typedef {Findings & { name: string, table: string, description: string, tenant: Way, is_shared: boolean,
 *   is_per_user: boolean, is_scoped: boolean, where: string[], visible: string[], scopes: string[], columns: Column[],
 *   relations: Relation[] }} Table
 */

/** Each name is also a class. */
export const KINDS = /** @type {const} */ ([
  { key: "is_shared", name: "shared", meaning: "several tenants can see a row" },
  { key: "is_per_user", name: "per-user", meaning: "a tenant's users can see different rows" },
  { key: "is_scoped", name: "scoped", meaning: "no row without a scope" },
]);

/** @param {Table} table */
export function kindsOf(table) {
  return KINDS.filter(({ key }) => table[key]).map(({ name }) => name);
}
