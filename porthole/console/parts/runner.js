// Runs a form's call as the current token, or as two tokens side by side, and shows what came of it.
import { readNextPage, runOf, start } from "../state/runs.js";
import { usable } from "../state/sessions.js";
import { draft, focusOn, reveal } from "../state/store.js";
import { identity, label } from "../state/token.js";
import { compared, contentsOf, contentsView, rowsIn } from "./answer.js";
import { charts } from "./chart.js";
import { h } from "./dom.js";
import { select } from "./fields.js";
import { counted, doing, empty, failure, listing, noticeAt, smallButton, waiting, warning } from "./widgets.js";

/** @import { Call } from "../state/api.js" */
/** @import { Run, Side } from "../state/runs.js" */
/** @import { Session } from "../state/sessions.js" */
/** @import { Contents } from "./answer.js" */
/** @import { Plot } from "./chart.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Runner
 * @property {Session} session
 * @property {string} key Tells this form's runs from those of others.
 * @property {() => Call} call The call as the form stands. It throws if the form cannot be read.
 * @property {Plot} [plot]
 */

/**
 * A form with the buttons Run and Compare.
 * @param {Runner} runner
 * @param {string} name
 * @param {Child} fields
 * @param {Child} [more] Stands beside the buttons.
 */
export function runForm({ session, key, call, plot }, name, fields, more) {
  const others = usable().filter((other) => other !== session);
  const choice = draft(["compare"], { with: "" });
  const other = others.find((one) => identity(one) === choice.with) ?? others[0];
  const run = async (/** @type {SubmitEvent} */ event) => {
    const isComparing = event.submitter?.id === "compare";
    session.runs.delete(key);
    reveal("#result");
    const error = mistakeIn(call);
    if (error) return { error, holds: () => mistakeIn(call)?.message === error.message };
    return start(isComparing ? [session, other] : [session], key, call(), plot);
  };
  const options = others.map((one, index) => ({ value: String(index), label: label(one) }));
  const choose = (/** @type {string} */ index) => (choice.with = identity(others[Number(index)]));
  const picker = other && select(String(others.indexOf(other)), options, choose, { id: "compare-with" });
  const comparing = other
    ? h(
        "div",
        { class: "comparing" },
        h("button", { id: "compare" }, "Compare"),
        h("label", { for: "compare-with" }, "with"),
        picker,
      )
    : h("small", {}, h("a", { href: "#/tokens" }, "Add a second token"), " to compare two callers.");
  const buttons = h("div", { class: "actions" }, h("button", { class: "primary" }, "Run"), more, comparing);
  return h("form", { class: "card stack", "aria-label": name, ...doing("onSubmit", key, run) }, fields, buttons);
}

/** @param {Runner} runner */
export function runResult(runner) {
  const shown = noticeAt(runner.key) ?? resultOf(runner, runOf(runner.session, runner.key));
  return h("section", { class: "stack", id: "result", "aria-label": "Result" }, shown);
}

/**
 * The SQL of each page, for each side that may inspect. It goes once the form says another call.
 * @param {Runner} runner
 */
export function runSql(runner) {
  const run = runOf(runner.session, runner.key);
  const sides = run?.ranAt && isSameCall(runner, run) ? run.sides : [];
  return sides.map((side) => {
    const statements = side.pages.flatMap(({ sql }) => sql ?? []);
    const name = sides.length > 1 ? `SQL of ${label(side.session)}` : "SQL";
    return statements.length > 0 && listing(name, statements.join("\n\n"));
  });
}

/**
 * @param {Runner} runner
 * @param {Run | undefined} run
 */
function resultOf(runner, run) {
  if (!run) return empty("No result yet", h("p", {}, "Press Run to see the answer."));
  if (run.isOutdated) {
    return h("div", { role: "status" }, empty("The config or the tool has changed", h("p", {}, "Run it again.")));
  }
  if (!run.ranAt) return waiting("Running…");
  const all = run.sides.map(({ pages }) => contentsOf(pages));
  const sides = run.sides.map((side, index) => {
    // A failure says nothing of what the other side would get.
    const others = run.sides[1 - index]?.pages[0].isError ? undefined : all[1 - index];
    const name = run.sides.length > 1 ? label(side.session) : undefined;
    const answer = h("div", { class: "stack" }, sideView(run, side, all[index], others));
    return h("section", { "aria-label": name }, name && h("h2", {}, name), answer);
  });
  return [
    !isSameCall(runner, run) && warning("The form has changed since this ran. Run it again to see its answer."),
    h("div", { class: sides.length > 1 ? "sides" : undefined }, sides),
  ];
}

/**
 * @param {Runner} runner
 * @param {Run} run
 */
function isSameCall({ call }, run) {
  return !mistakeIn(call) && JSON.stringify(call()) === JSON.stringify(run.call);
}

/**
 * Why the form cannot be read, if it cannot.
 * @param {Runner["call"]} call
 */
function mistakeIn(call) {
  try {
    call();
    return undefined;
  } catch (error) {
    return /** @type {Error} */ (error);
  }
}

/**
 * @param {Run} run
 * @param {Side} side
 * @param {Contents} contents
 * @param {Contents | undefined} others What the other side of a comparison got.
 */
function sideView(run, side, contents, others) {
  const [first] = side.pages;
  if (first.isError) {
    return failure({ message: `${run.call.name} failed: ${first.texts[0]}`, requestId: first.requestId });
  }
  const place = `next page ${run.ranAt?.getTime()} ${run.sides.indexOf(side)}`;
  const note = side.pages.at(-1)?.texts[1];
  const exact = h("pre", {}, side.pages.flatMap(({ texts }) => texts).join("\n\n"));
  return [
    run.plot && charts(run.plot, contents, others),
    rowsCard(run, side, contents, others, place),
    noticeAt(place),
    note && h("p", { class: "prose" }, note),
    h("details", {}, h("summary", {}, "As the agent gets it"), exact),
  ];
}

/**
 * @param {Run} run
 * @param {Side} side
 * @param {Contents} contents
 * @param {Contents | undefined} others
 * @param {string} place
 */
function rowsCard(run, side, contents, others, place) {
  const rows = rowsIn(contents);
  const comparison = others && compared(contents, others);
  // One record with an empty list in it is not "0 rows".
  const isRows = rows.length > 0 || contents.rest.every((text) => text === "");
  let status = isRows ? counted(rows.length, "row") : "Done";
  if (contents.hasMore) status += ", and there are more";
  if (comparison && rows.length > 0) status += `. ${comparison.words}`;
  const id = place.replaceAll(" ", "-");
  const { cursor } = contents;
  const next = async () => {
    await readNextPage(run, side, cursor ?? "");
    if (!contentsOf(side.pages).cursor) focusOn(`#${id}`);
  };
  const footer = h(
    "footer",
    {},
    h("small", { role: "status", tabindex: "-1", id }, status),
    cursor && side.takesCursor && smallButton("Next page", doing("onClick", place, next)),
    h("small", { class: "when" }, `Ran at ${run.ranAt?.toLocaleTimeString()}`),
  );
  return h("div", { class: "card flush output" }, contentsView(contents, comparison?.isOnlyHere), footer);
}
