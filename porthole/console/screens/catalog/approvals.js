// The form in which a connector's tools are reviewed, approved and withdrawn.
//
// It keeps only what the user has changed. All else is as the server has it now, so a save cannot bring back an approval
// that someone else has withdrawn.
import { h, hasInvisible } from "../../parts/dom.js";
import { choice } from "../../parts/fields.js";
import { pretty } from "../../parts/json.js";
import { badge, counted, doing, empty, loaded, noticeAt } from "../../parts/widgets.js";
import { Refused } from "../../state/api.js";
import { reload } from "../../state/resources.js";
import { draft, focusOn } from "../../state/store.js";
import { difference } from "./difference.js";
import { approvalsOf, exchangeApprovals, offeredTo, reworded } from "./model.js";

/** @import { Session } from "../../state/sessions.js" */
/** @import { Approval, Approvals, Connector, Definition, Offered } from "./model.js" */

/**
 * @typedef {{ name: string, digest: string | null }} Change An approval of one definition, or with `null` a withdrawal.
 * @typedef {object} Entry
 * @property {string} name
 * @property {Offered} [tool] What the reviewed connection is offered.
 * @property {Approval} [saved]
 * @property {string | undefined} wanted The digest that is to stand approved.
 * @property {(digest: string | undefined) => void} want
 */

/**
 * @param {Session} session
 * @param {Connector} connector
 * @param {import("./connections.js").Connections} connections
 */
export function approvalsForm(session, { id }, { list, reviewed }) {
  const offered = reviewed && offeredTo(session, reviewed);
  const owner = reviewed?.subject ?? `All of ${session.tenant}`;
  const advice = h(
    "small",
    {},
    `Approve only tools that read: Porthole cannot tell which ones write. Connection: ${owner}.`,
  );
  const unconnected =
    list.value && empty("Not connected", h("p", {}, "Connect an account to review the tools that it offers."));
  const source = offered
    ? loaded(offered, (tools) => (tools.length > 0 ? advice : empty("The server offers no tools")))
    : unconnected;
  return [source, loaded(approvalsOf(session, id), (approvals) => form(session, id, approvals, offered?.value))];
}

/**
 * @param {Session} session
 * @param {string} id
 * @param {Approvals} approvals
 * @param {Offered[] | undefined} tools Unknown while no server answers.
 */
function form(session, id, { approved, version }, tools) {
  const view = draft(["approvals", session.tenant ?? "", id], { changes: /** @type {Change[]} */ ([]) });
  const entries = entriesOf(view, approved, tools);
  const unsaved = unsavedIn(session, id, view, tools);

  const save = async () => {
    // Saving replaces each tool's limits too, and this form cannot set them, so those that it had are sent again.
    const chosen = entries.flatMap(({ name, saved, wanted }) =>
      wanted ? { name, digest: wanted, limits: saved?.limits } : [],
    );
    const stored = await exchangeApprovals(session, id, { approved: chosen, version })
      .catch((error) => explained(error, chosen))
      .finally(() => reload(approvalsOf(session, id)));
    // With nothing left to list, the button goes too.
    if (!tools && chosen.length === 0) focusOn("#offered");
    const holds = () =>
      !session.refusal &&
      unsavedIn(session, id, view, tools) === 0 &&
      approvalsOf(session, id).value?.version === stored.version;
    return {
      success: () => ["The approvals are saved.", chosen.length > 0 && h("a", { href: "#/tools" }, "Try the tools")],
      holds,
    };
  };
  const rows = entries.map((entry, index) =>
    h("li", { class: "stack", key: entry.name }, entryView(entry, index, tools !== undefined)),
  );
  const reach = h("small", {}, `They hold for all of ${session.tenant}'s connections to this connector.`);
  const pending = unsaved > 0 && badge(counted(unsaved, "unsaved change"), "warn");
  return h(
    "form",
    { class: "stack", "aria-label": "Approvals", ...doing("onSubmit", "approvals", save) },
    rows.length > 0 && h("ul", { class: "card flush rows" }, rows),
    noticeAt("approvals"),
    rows.length > 0 &&
      h("div", { class: "actions" }, h("button", { class: "primary" }, "Save approvals"), pending, reach),
  );
}

/**
 * How many tools a save would change.
 * @param {Session} session
 * @param {string} id
 * @param {{ changes: Change[] }} view
 * @param {Offered[] | undefined} tools
 */
function unsavedIn(session, id, view, tools) {
  const approved = approvalsOf(session, id).value?.approved;
  return approved ? entriesOf(view, approved, tools).filter(({ saved, wanted }) => wanted !== saved?.digest).length : 0;
}

/**
 * The offered tools, and then the approved ones that are not among them.
 * @param {{ changes: Change[] }} view
 * @param {Approval[]} approved
 * @param {Offered[] | undefined} tools
 * @returns {Entry[]}
 */
function entriesOf(view, approved, tools = []) {
  // A change that the server has too is over. If it stayed, it would undo the next one that someone else makes.
  const isPending = (/** @type {Change} */ { name, digest }) =>
    digest !== (approved.find((one) => one.name === name)?.digest ?? null);
  view.changes = view.changes.filter(isPending);
  const names = new Set([...tools, ...approved].map(({ name }) => name));
  return [...names].map((name) => {
    const tool = tools.find((one) => one.name === name);
    const saved = approved.find((one) => one.name === name);
    // A tick is for the definition that was on screen. It does not pass to one that has changed since.
    const change = view.changes.find(
      (one) => one.name === name && (one.digest === null || one.digest === tool?.digest),
    );
    const want = (/** @type {string | undefined} */ digest) => {
      view.changes = view.changes.filter((one) => one.name !== name);
      if (digest !== saved?.digest) view.changes.push({ name, digest: digest ?? null });
    };
    return { name, tool, saved, wanted: change ? (change.digest ?? undefined) : saved?.digest, want };
  });
}

/**
 * @param {unknown} error
 * @param {Approval[]} chosen
 * @returns {never}
 */
function explained(error, chosen) {
  if (error instanceof Refused && error.status === 412) {
    error.message =
      "Nothing was saved, since someone else has changed these approvals. " +
      "The list now has their changes and yours. Check it, and save again.";
  }
  if (error instanceof Refused && error.status === 409 && error.message.startsWith("approved[")) {
    error.message = error.message.replace(
      /: .*/,
      ": the server has changed or dropped this tool. Press Review tools to see it as it is now.",
    );
  }
  return reworded(error, (path) => chosen[Number(/^approved\[(\d+)\]/.exec(path)?.[1])]?.name);
}

/**
 * @param {Entry} entry
 * @param {number} index
 * @param {boolean} isListed Whether the server has said what it offers.
 */
function entryView({ name, tool, saved, wanted, want }, index, isListed) {
  const title = h("code", {}, name);
  const digest = tool?.digest ?? saved?.digest;
  if (!tool || !saved || saved.digest === tool.digest) {
    const box = choice(title, wanted !== undefined, (isTicked) => want(isTicked ? digest : undefined));
    const absent = !tool && isListed && badge("not offered to this connection", "warn");
    return [
      h("div", { class: "actions" }, box, saved && badge("approved", "good"), absent, tool && flagsOf(tool)),
      tool && definitionView(tool),
    ];
  }

  /** @type {[string, string | undefined][]} */
  const options = [
    ["Keep it blocked", saved.digest],
    ["Approve the change", tool.digest],
    ["Withdraw the approval", undefined],
  ];
  const radios = options.map(([label, value]) =>
    choice(label, wanted === value, () => want(value), { type: "radio", name: tool.digest }),
  );
  const whole = (/** @type {Definition} */ one) => `${one.description}\n\n${pretty(one.input_schema)}`;
  const { previous } = tool;
  const changes =
    previous?.digest === saved.digest
      ? difference(`difference-${index}`, whole(previous), whole(tool), draft(["difference", tool.digest], {}))
      : definitionView(tool);
  return [
    h("div", { class: "actions" }, title, badge("changed", "warn"), flagsOf(tool)),
    h("small", {}, "The server has changed this tool. Calls to it fail until you approve the change."),
    changes,
    h("fieldset", { "aria-label": name }, radios),
  ];
}

/** @param {Offered} tool */
function definitionView({ description, exposed_as, input_schema }) {
  return [
    h("p", { class: "prose" }, description),
    h("details", {}, h("summary", {}, `Arguments of ${exposed_as}`), h("pre", {}, pretty(input_schema))),
  ];
}

/** @param {Offered} tool */
function flagsOf({ name, description, input_schema, read_only_hint, destructive_hint }) {
  return [
    destructive_hint && badge("its server says it is destructive", "bad"),
    !destructive_hint && read_only_hint === false && badge("its server says it writes", "warn"),
    !destructive_hint && read_only_hint && badge("its server says it only reads"),
    // JSON spells control characters as escapes, which are visible already.
    hasInvisible(name + description + pretty(input_schema)) && badge("has invisible characters", "bad"),
  ];
}
