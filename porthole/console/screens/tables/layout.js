// Places tables as a tree that grows to the right from the tenant. Each stands after the table that gives it its tenant.

/** @import { Table } from "./model.js" */

/** @typedef {{ table: Table, x: number, y: number }} Box The top left corner, in pixels. */

export const [WIDTH, HEIGHT] = [184, 48];
export const TENANT = { x: 16, y: 16, width: 76 };
/** The room for a line and its label, before each box. */
export const GAP = 112;
const ROW = HEIGHT + 14;

/**
 * @param {Table[]} all
 * @param {Table[]} wanted These are placed, with the tables on their ways to the tenant.
 * @returns {{ boxes: Map<string, Box>, width: number, height: number }} The boxes are in reading order.
 */
export function layout(all, wanted) {
  const shown = new Set(wanted.flatMap((table) => wayOf(all, table)));
  const children = Map.groupBy(
    all.filter((table) => shown.has(table)),
    ({ tenant }) => tenant.parent,
  );
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  let y = TENANT.y;
  /** @type {(table: Table, x: number) => void} */
  const place = (table, x) => {
    boxes.set(table.name, { table, x, y });
    const below = children.get(table.name) ?? [];
    below.forEach((child) => place(child, x + WIDTH + GAP));
    if (below.length === 0) y += ROW;
  };
  // No line leads from the tenant to a shared table, so those come last.
  const isShared = (/** @type {Table} */ table) => Number(table.tenant.kind === "shared");
  const roots = (children.get(null) ?? []).toSorted((one, other) => isShared(one) - isShared(other));
  roots.forEach((root) => place(root, TENANT.x + TENANT.width + GAP));
  const right = Math.max(...[...boxes.values()].map(({ x }) => x + WIDTH));
  return { boxes, width: right + 64, height: y + 2 };
}

/**
 * A table, and those through which it gets its tenant.
 * @param {Table[]} all
 * @param {Table | undefined} table
 * @returns {Table[]}
 */
export function wayOf(all, table) {
  return table
    ? [
        table,
        ...wayOf(
          all,
          all.find(({ name }) => name === table.tenant.parent),
        ),
      ]
    : [];
}
