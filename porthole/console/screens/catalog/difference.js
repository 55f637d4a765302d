// Two texts side by side, line against line, with the words that differ marked.
import { h } from "../../parts/dom.js";
import { focusOn } from "../../state/store.js";

/** @import { Child } from "../../parts/dom.js" */

/** @typedef {{ same: boolean, before: string[], after: string[] }} Run */

/** Past this many comparisons, all between the common start and end counts as changed. */
const MAX_CELLS = 4_000_000;
/** How many unchanged lines stay in view on each side of a change. */
const CONTEXT = 3;

/**
 * @param {string} id The only one on the page.
 * @param {string} before
 * @param {string} after
 * @param {{ isWhole?: boolean }} view Whether long unchanged stretches are shown.
 */
export function difference(id, before, after, view) {
  const onClick = () => {
    view.isWhole = true;
    focusOn(`#${id}`);
  };
  const rows = compare(before.split("\n"), after.split("\n")).flatMap((run) => {
    if (!run.same) {
      const length = Math.max(run.before.length, run.after.length);
      return Array.from({ length }, (_, index) => changed(run.before.at(index), run.after.at(index)));
    }
    const same = run.before.map((line) => h("tr", {}, h("td", {}, line), h("td", {}, line)));
    const hidden = same.length - 2 * CONTEXT;
    if (view.isWhole || hidden <= CONTEXT) return same;
    const button = h("button", { type: "button", onClick }, `Show ${hidden} unchanged lines`);
    return same.toSpliced(CONTEXT, hidden, h("tr", {}, h("td", { colspan: "2", class: "fold" }, button)));
  });
  const head = h("thead", {}, h("tr", {}, h("th", {}, "Approved"), h("th", {}, "Offered now")));
  return h("table", { class: "difference", id, tabindex: "-1" }, head, h("tbody", {}, rows));
}

/**
 * @param {string | undefined} old
 * @param {string | undefined} now
 */
function changed(old, now) {
  const runs = compare(words(old), words(now));
  /** @type {(side: "before" | "after", tag: "del" | "ins") => Child[]} */
  const parts = (side, tag) =>
    runs.map((run) => (run.same ? run[side].join("") : run[side].length > 0 && h(tag, {}, run[side].join(""))));
  const left = h("td", { class: old === undefined ? undefined : "removed" }, parts("before", "del"));
  return h("tr", {}, left, h("td", { class: now === undefined ? undefined : "added" }, parts("after", "ins")));
}

/** @param {string | undefined} line */
function words(line) {
  return line?.match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? [];
}

/**
 * Splits both lists along their longest common subsequence.
 * @param {string[]} a
 * @param {string[]} b
 */
function compare(a, b) {
  /** @type {Run[]} */
  const runs = [];
  let [i, j, endA, endB] = [0, 0, a.length, b.length];
  /** @type {(fromA: boolean, fromB: boolean) => void} */
  const take = (fromA, fromB) => {
    const same = fromA && fromB;
    if (runs.at(-1)?.same !== same) runs.push({ same, before: [], after: [] });
    if (fromA) runs[runs.length - 1].before.push(a[i++]);
    if (fromB) runs[runs.length - 1].after.push(b[j++]);
  };
  while (i < endA && j < endB && a[i] === b[j]) take(true, true);
  while (i < endA && j < endB && a[endA - 1] === b[endB - 1]) [endA, endB] = [endA - 1, endB - 1];

  const [height, width] = [endA - i + 1, endB - j + 1];
  if (height * width <= MAX_CELLS) {
    // How much is in common from a[x] and b[y] on.
    const common = new Uint16Array(height * width);
    const at = (/** @type {number} */ x, /** @type {number} */ y) => (endA - x) * width + (endB - y);
    for (let x = endA - 1; x >= i; x--) {
      for (let y = endB - 1; y >= j; y--) {
        const skipping = Math.max(common[at(x + 1, y)], common[at(x, y + 1)]);
        common[at(x, y)] = a[x] === b[y] ? common[at(x + 1, y + 1)] + 1 : skipping;
      }
    }
    while (i < endA && j < endB) {
      const dropsA = common[at(i + 1, j)] >= common[at(i, j + 1)];
      take(a[i] === b[j] || dropsA, a[i] === b[j] || !dropsA);
    }
  }
  while (i < endA) take(true, false);
  while (j < endB) take(false, true);
  while (i < a.length) take(true, true);
  return runs;
}
