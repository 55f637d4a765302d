// The form in which a connector's tools are reviewed, approved and withdrawn.
//
// It keeps only what the user has changed. All else is as the server has it now, so a save cannot bring back an approval
// that someone else has withdrawn. A change is dropped, with a warning, when what it was made against has changed.
import { h, hasInvisible } from "../../parts/dom.js";
import { choice } from "../../parts/fields.js";
import { pretty } from "../../parts/json.js";
import { badge, counted, doing, empty, loaded, noticeAt, warning } from "../../parts/widgets.js";
import { Refused } from "../../state/api.js";
import { reloadAll } from "../../state/resources.js";
import { draft, focusOn, state } from "../../state/store.js";
import { difference } from "./difference.js";
import { approvalsOf, exchangeApprovals, offeredTo, reworded } from "./model.js";

/** @import { Session } from "../../state/sessions.js" */
/** @import { Approval, Approvals, Connector, Definition, Offered } from "./model.js" */

/**
 * @typedef {object} Change
 * @property {string} name
 * @property {string | null} digest An approval of that definition, or with `null` a withdrawal.
 * @property {string} basis How the connector and this tool's approval stood when the change was made.
 * @typedef {{ changes: Change[], overtaken: string[] }} View `overtaken` names the tools whose changes were dropped.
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
export function approvalsForm(session, connector, { list, reviewed }) {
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
  const approvals = approvalsOf(session, connector.id);
  return [source, loaded(approvals, (value) => form(session, connector, value, offered?.value))];
}

/**
 * @param {Session} session
 * @param {Connector} connector
 * @param {Approvals} approvals
 * @param {Offered[] | undefined} tools Unknown while no server answers.
 */
function form(session, connector, { approved, version }, tools) {
  const { id } = connector;
  const view = draft(["approvals", session.tenant ?? "", id], /** @type {View} */ ({ changes: [], overtaken: [] }));
  dropEndedChanges(view, connector, approved);
  const entries = entriesOf(view, connector, approved, tools);
  const unsaved = entries.filter(({ saved, wanted }) => wanted !== saved?.digest).length;

  const save = async () => {
    // Saving replaces each tool's limits too, and this form cannot set them, so those that it had are sent again.
    const chosen = entries.flatMap(({ name, saved, wanted }) =>
      wanted ? { name, digest: wanted, limits: saved?.limits } : [],
    );
    const isChosen = (/** @type {Change} */ { name, digest }) =>
      chosen.some((one) => one.name === name && one.digest === digest);
    const leftOut = view.changes.filter((change) => change.digest !== null && !isChosen(change));
    view.overtaken = [];
    const stored = await exchangeApprovals(session, id, { approved: chosen, version })
      .catch((error) => explained(error, chosen))
      .finally(() => reloadAll(session));
    // With nothing left to list, the button goes too.
    if (!tools && chosen.length === 0) focusOn("#offered");
    view.changes = view.changes.filter((change) => !leftOut.includes(change));
    const holds = () =>
      !session.refusal && view.changes.length === 0 && approvalsOf(session, id).value?.version === stored.version;
    const names = leftOut.map(({ name }) => name).join(", ");
    const words = names
      ? `The approvals are saved without your choice for ${names}, which the server did not list as you had ticked it.`
      : "The approvals are saved.";
    return { success: () => [words, chosen.length > 0 && h("a", { href: "#/tools" }, "Try the tools")], holds };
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
    view.overtaken.length > 0 &&
      warning(
        `Your unsaved choice for ${view.overtaken.join(", ")} was dropped, ` +
          "since its approval or the connector has changed meanwhile. Choose again if you still want it.",
      ),
    noticeAt("approvals"),
    rows.length > 0 &&
      h("div", { class: "actions" }, h("button", { class: "primary" }, "Save approvals"), pending, reach),
  );
}

/**
 * A change that stayed after someone else's would undo theirs, or the next one that they make.
 * @param {View} view
 * @param {Connector} connector
 * @param {Approval[]} approved
 */
function dropEndedChanges(view, connector, approved) {
  view.changes = view.changes.filter(({ name, digest, basis }) => {
    const saved = approved.find((one) => one.name === name);
    if (digest === (saved?.digest ?? null)) return false;
    const isOvertaken = basis !== basisOf(connector, saved);
    if (isOvertaken) view.overtaken.push(name);
    return !isOvertaken;
  });
}

/**
 * @param {Connector} connector
 * @param {Approval | undefined} saved
 */
function basisOf(connector, saved) {
  return `${connector.version} ${saved?.digest}`;
}

/**
 * The offered tools, and then the approved ones that are not among them.
 * @param {View} view
 * @param {Connector} connector
 * @param {Approval[]} approved
 * @param {Offered[] | undefined} tools
 * @returns {Entry[]}
 */
function entriesOf(view, connector, approved, tools = []) {
  const names = new Set([...tools, ...approved].map(({ name }) => name));
  return [...names].map((name) => {
    const tool = tools.find((one) => one.name === name);
    const saved = approved.find((one) => one.name === name);
    // A tick is for the definition that was on screen. It does not pass to one that has changed since.
    const change = view.changes.find(
      (one) => one.name === name && (one.digest === null || one.digest === tool?.digest),
    );
    const want = (/** @type {string | undefined} */ digest) => {
      // During a save it is not known what a change would be made against, so the boxes stay as they are.
      if (state.busy.has("approvals")) return;
      view.changes = view.changes.filter((one) => one.name !== name);
      view.overtaken = view.overtaken.filter((other) => other !== name);
      if (digest !== saved?.digest)
        view.changes.push({ name, digest: digest ?? null, basis: basisOf(connector, saved) });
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
      "Nothing was saved, since someone else has changed these approvals or the connector. " +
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
