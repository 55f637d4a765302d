// The form in which a connector's tools are reviewed, approved and withdrawn.
import { h, hasInvisible } from "../../parts/dom.js";
import { choice } from "../../parts/fields.js";
import { pretty } from "../../parts/json.js";
import { badge, counted, doing, empty, loaded, noticeAt, warning } from "../../parts/widgets.js";
import { Refused } from "../../state/api.js";
import { reloadAll } from "../../state/resources.js";
import { draft, focusOn, state } from "../../state/store.js";
import { choicesOf, entriesOf, progressOf } from "./choices.js";
import { difference } from "./difference.js";
import { approvalsOf, exchangeApprovals, offeredTo, reworded } from "./model.js";

/** @import { Session } from "../../state/sessions.js" */
/** @import { Change, Entry } from "./choices.js" */
/** @import { Approval, Approvals, Connector, Definition, Offered } from "./model.js" */

/**
 * @param {Session} session
 * @param {Connector} connector
 * @param {import("./connections.js").Connections} connections
 */
export function approvalsForm(session, connector, { isUnconnected, reviewed }) {
  const offered = reviewed && offeredTo(session, reviewed);
  const owner = reviewed?.subject ?? `All of ${session.tenant}`;
  const advice = h(
    "small",
    {},
    `Approve only tools that read: Porthole cannot tell which ones write. Connection: ${owner}.`,
  );
  const unconnected =
    isUnconnected && empty("Not connected", h("p", {}, "Connect an account to review the tools that it offers."));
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
  const place = `approvals ${id}`;
  const progress = progressOf(session, connector);
  const standing = { connector, approved, tools, isSaving: progress.isSaving };
  const choices = choicesOf(session, standing);
  const entries = entriesOf(choices, standing);
  const unsaved = entries.filter(({ saved, wanted }) => wanted !== saved?.digest).length;

  const save = async () => {
    if (progress.isSaving) return { error: new Error("Another save is under way."), holds: () => progress.isSaving };
    if (state.lostSince) return { error: new Error("Nothing was saved."), holds: () => state.lostSince !== undefined };
    // Saving replaces each tool's limits too, and this form cannot set them, so those that it had are sent again.
    const chosen = entries.flatMap(({ name, saved, wanted }) =>
      wanted ? { name, digest: wanted, limits: saved?.limits } : [],
    );
    const isChosen = (/** @type {Change} */ { name, digest }) =>
      chosen.some((one) => one.name === name && one.digest === digest);
    const sent = [...choices.changes];
    const leftOut = sent.filter((change) => change.digest !== null && !isChosen(change));
    choices.dropped = [];
    sent.forEach((change) => (change.isSent = true));
    progress.isSaving = true;
    let stored;
    try {
      stored = await exchangeApprovals(session, id, { approved: chosen, version });
    } catch (error) {
      sent.forEach((change) => (change.isSent = !(error instanceof Refused)));
      return explained(error, chosen);
    } finally {
      await reloadAll(session);
      progress.isSaving = false;
    }
    choices.changes = choices.changes.filter((change) => !sent.includes(change));
    choices.dropped.push(
      ...leftOut.map((change) => ({ ...change, why: "the server did not list it during the save" })),
    );
    // With nothing left to list, the button goes too.
    if (!tools && chosen.length === 0) focusOn("#offered");
    const holds = () =>
      !session.refusal && choices.changes.length === 0 && approvalsOf(session, id).value?.version === stored.version;
    const words = leftOut.length > 0 ? "The other approvals are saved." : "The approvals are saved.";
    return { success: () => [words, chosen.length > 0 && h("a", { href: "#/tools" }, "Try the tools")], holds };
  };
  const rows = entries.map((entry, index) =>
    h("li", { class: "stack", key: entry.name }, entryView(entry, index, tools !== undefined)),
  );
  const reach = h("small", {}, `They hold for all of ${session.tenant}'s connections to this connector.`);
  const pending = unsaved > 0 && badge(counted(unsaved, "unsaved change"), "warn");
  const saving = doing("onSubmit", place, save, `Saving the approvals of ${connector.name}`);
  return h(
    "form",
    { class: "stack", "aria-label": "Approvals", ...saving },
    rows.length > 0 && h("ul", { class: "card flush rows" }, rows),
    [...Map.groupBy(choices.dropped, ({ why }) => why)].map(([why, dropped]) => {
      const names = dropped.map(({ name }) => name).join(", ");
      return warning(`Your unsaved choice for ${names} was dropped, since ${why}. Choose again if you still want it.`);
    }),
    noticeAt(place),
    rows.length > 0 &&
      h("div", { class: "actions" }, h("button", { class: "primary" }, "Save approvals"), pending, reach),
  );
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
      "The list now has their changes. Check it, and save again.";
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
    h(
      "small",
      {},
      "This connection is offered another definition than the approved one, so its calls to the tool fail. " +
        "Approving the change blocks the tool for any connection that is still offered the old one.",
    ),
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
