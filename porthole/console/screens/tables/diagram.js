// Draws the tables as buttons, over lines for their ways to the tenant and for their other relations.
import { h } from "../../parts/dom.js";
import { badge } from "../../parts/widgets.js";
import { GAP, HEIGHT, TENANT, WIDTH, layout, wayOf } from "./layout.js";
import { KINDS, kindsOf } from "./model.js";

/** @import { Box } from "./layout.js" */
/** @import { Relation, Table } from "./model.js" */

/** The most characters that fit on a line, and in a box. */
const [MAX_LABEL, MAX_NAME] = [13, 19];

/**
 * @param {Table[]} all
 * @param {Table[]} wanted
 * @param {Table | undefined} chosen
 * @param {{ choose: (name: string) => void, isCrowded: boolean }} options A crowded one draws only the chosen table's relations.
 */
export function diagram(all, wanted, chosen, { choose, isCrowded }) {
  const { boxes, width, height } = layout(all, wanted);
  const placed = [...boxes.values()];
  const way = wayOf(all, chosen);
  // The chosen way is drawn last, so that it lies on top where lines share a stretch.
  const inOrder = placed.toSorted((one, other) => Number(way.includes(one.table)) - Number(way.includes(other.table)));
  const ways = inOrder.map((box) => wayLine(box, boxes.get(box.table.tenant.parent ?? ""), way.includes(box.table)));
  const relations = placed.flatMap((from) =>
    from.table.relations.map((relation) => {
      const to = boxes.get(relation.table);
      const isChosen = from.table === chosen || to?.table === chosen;
      return (
        to && !isWay(from.table, relation, to.table) && (isChosen || !isCrowded) && relationLine(from, to, isChosen)
      );
    }),
  );
  const entry = chosen && boxes.has(chosen.name) ? chosen : placed[0].table;
  const buttons = placed.map((box) => tableButton(box, box.table === chosen, box.table === entry, choose));
  const tenant = h("span", { class: "tenant", style: position(TENANT, TENANT.width) }, "Tenant");
  const lines = h("svg", { width, height, "aria-hidden": true }, relations, ways);
  const canvas = h(
    "div",
    { class: "canvas", style: { width: `${width}px`, height: `${height}px` }, onKeyDown: move },
    lines,
    tenant,
    buttons,
  );
  return h(
    "div",
    { class: "scroll diagram", role: "group", "aria-label": "Diagram. The arrow keys move between tables." },
    canvas,
  );
}

export function legend() {
  const lines = [
    h("span", { class: "sample way" }, "way to the tenant"),
    h("span", { class: "sample relation" }, "other relation"),
  ];
  return h(
    "footer",
    { class: "actions legend" },
    lines,
    KINDS.map(({ name, meaning }) => h("span", {}, badge(name, name), ` ${meaning}`)),
  );
}

/**
 * @param {{ x: number, y: number }} corner
 * @param {number} width
 */
function position({ x, y }, width) {
  return { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${HEIGHT}px` };
}

/**
 * @param {Box} box
 * @param {boolean} isChosen
 * @param {boolean} isEntry Tab stops at one table only.
 * @param {(name: string) => void} choose
 */
function tableButton(box, isChosen, isEntry, choose) {
  const { name, columns, warnings, errors, tenant } = box.table;
  const kinds = kindsOf(box.table);
  const found = errors.length > 0 ? "errors" : warnings.length > 0 && "warnings";
  const mark =
    found && h("span", { class: `mark ${found === "errors" ? "bad" : "warn"}`, title: `It has ${found}` }, "!");
  const plain = columns.length === 0 ? "no columns" : "whole tenant";
  const attributes = {
    key: name,
    class: ["node", ...kinds.map((kind) => `is-${kind}`)].join(" "),
    style: position(box, WIDTH),
    tabindex: isEntry ? "0" : "-1",
    title: `${name}. Tenant: ${tenant.words}`,
    "aria-label": [name, ...kinds, found && `has ${found}`].filter(Boolean).join(", "),
    "aria-pressed": isChosen,
    onClick: () => choose(name),
  };
  const tags = kinds.length > 0 ? kinds.map((kind) => badge(kind, kind)) : h("small", {}, plain);
  return h("button", attributes, h("code", {}, shortened(name, MAX_NAME)), h("span", { class: "tags" }, tags), mark);
}

/** @param {KeyboardEvent & { target: HTMLElement, currentTarget: HTMLElement }} event */
function move(event) {
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  const at = buttons.findIndex((button) => button === event.target);
  /** @type {Record<string, number>} */
  const targets = {
    ArrowDown: at + 1,
    ArrowRight: at + 1,
    ArrowUp: at - 1,
    ArrowLeft: at - 1,
    Home: 0,
    End: buttons.length - 1,
  };
  if (!Object.hasOwn(targets, event.key)) return;
  event.preventDefault();
  buttons[targets[event.key]]?.focus();
}

/**
 * Whether a relation is what gives one of its two tables its tenant.
 * @param {Table} from
 * @param {Relation} relation
 * @param {Table} to
 */
function isWay(from, relation, to) {
  /** @type {(table: Table, parent: Table, name: string | null) => boolean} */
  const goesBy = ({ tenant }, parent, name) =>
    tenant.parent === parent.name && tenant.by.toLowerCase() === name?.toLowerCase();
  return goesBy(from, to, relation.name) || goesBy(to, from, relation.reverse);
}

/**
 * The line into a table from its parent, or from the tenant.
 * @param {Box} box
 * @param {Box | undefined} parent
 * @param {boolean} isChosen
 */
function wayLine({ table, x, y }, parent, isChosen) {
  const { kind, by } = table.tenant;
  if (kind === "shared") return undefined;
  const [start, from, to] = [x - GAP, (parent ?? TENANT).y + HEIGHT / 2, y + HEIGHT / 2];
  const bend = to > from ? `h 14 V ${to - 8} q 0 8 8 8` : "";
  const words = kind === "placed" ? "own place" : by;
  const label = shortened(words, MAX_LABEL);
  return h(
    "g",
    { class: isChosen ? "way chosen" : "way" },
    h("path", { d: `M ${start} ${from} ${bend} H ${x}` }),
    h("text", { x: x - 6, y: to - 6, "text-anchor": "end" }, label),
  );
}

/**
 * A curve that ends in a dot at the table that is pointed at.
 * @param {Box} from
 * @param {Box} to
 * @param {boolean} isChosen
 */
function relationLine(from, to, isChosen) {
  /** @type {(box: Box, other: Box) => { x: number, out: number }} It leaves by the side that faces the other box. */
  const side = (box, other) => (other.x < box.x ? { x: box.x, out: -56 } : { x: box.x + WIDTH, out: 56 });
  const [start, end] = [side(from, to), side(to, from)];
  const [y1, y2] = [from.y + HEIGHT - 10, to.y + (from === to ? 10 : HEIGHT - 14)];
  return h(
    "g",
    { class: isChosen ? "relation chosen" : "relation" },
    h("path", { d: `M ${start.x} ${y1} C ${start.x + start.out} ${y1} ${end.x + end.out} ${y2} ${end.x} ${y2}` }),
    h("circle", { cx: end.x + Math.sign(end.out) * 3, cy: y2, r: 3 }),
  );
}

/**
 * Cuts out the middle, since names that begin alike differ at their ends.
 * @param {string} text
 * @param {number} most
 */
function shortened(text, most) {
  const characters = [...text];
  if (characters.length <= most) return text;
  return characters.toSpliced(Math.floor(most / 3), characters.length - most + 1, "…").join("");
}
