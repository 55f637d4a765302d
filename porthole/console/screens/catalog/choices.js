// The unsaved choices about one connector's approvals.
//
// Only what the user has changed is kept. All else is as the server has it now, so a save cannot bring back an approval
// that someone else has withdrawn. A change is dropped, with a warning, when what it was made against has changed.
import { draft, secretDraft, state } from "../../state/store.js";

/** @import { Approval, Connector, Offered } from "./model.js" */

/**
 * @typedef {object} Change
 * @property {string} name
 * @property {string | null} digest An approval of that definition, or with `null` a withdrawal.
 * @property {string} basis How the connector and this tool's approval stood when the change was made.
 * @property {boolean} [isSent] Whether it is in a save of which no answer has come.
 * @typedef {{ changes: Change[], dropped: (Change & { why: string })[] }} Choices
 * @typedef {{ connector: Connector, approved: Approval[], tools: Offered[] | undefined, isSaving: boolean }} Standing
 *   `tools` is unknown while no server answers.
 * @typedef {object} Entry
 * @property {string} name
 * @property {Offered} [tool] What the reviewed connection is offered.
 * @property {Approval} [saved]
 * @property {string | undefined} wanted The digest that is to stand approved.
 * @property {(digest: string | undefined) => void} want
 */

/**
 * Call this while drawing. It drops the changes that are saved, and those that could undo someone else's.
 * @param {import("../../state/sessions.js").Session} session
 * @param {Standing} standing
 */
export function choicesOf(session, standing) {
  const key = ["approvals", session.tenant ?? "", standing.connector.id];
  const choices = draft(key, /** @type {Choices} */ ({ changes: [], dropped: [] }));
  const savedFor = (/** @type {Change} */ change) => standing.approved.find(({ name }) => name === change.name);
  const isUnmet = (/** @type {Change} */ change) => change.digest !== (savedFor(change)?.digest ?? null);
  choices.dropped = choices.dropped.filter(isUnmet);
  choices.changes = choices.changes.filter(isUnmet).filter((change) => {
    const why = whyDropped(change, savedFor(change), standing);
    if (why) choices.dropped.push({ ...change, why });
    return !why;
  });
  return choices;
}

/**
 * Whether this page is saving the choices. All of a tenant's tokens share that, as they share the choices.
 * @param {import("../../state/sessions.js").Session} session
 * @param {Connector} connector
 */
export function progressOf(session, connector) {
  return secretDraft(["approvals", session.tenant ?? "", connector.id], { isSaving: false });
}

/**
 * @param {Change} change
 * @param {Approval | undefined} saved
 * @param {Standing} standing
 */
function whyDropped({ name, digest, basis, isSent }, saved, { connector, tools, isSaving }) {
  if (basis !== basisOf(connector, saved)) return "its approval or the connector has changed meanwhile";
  // It may have been saved, and then undone by someone else.
  if (isSent && !isSaving && !state.lostSince) return "no answer came to its save, and the list does not have it";
  // A tick is for the definition that was on screen.
  const offered = tools?.find((tool) => tool.name === name);
  return digest !== null && offered && offered.digest !== digest ? "the tool now has another definition" : undefined;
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
 * @param {Choices} choices
 * @param {Standing} standing
 * @returns {Entry[]}
 */
export function entriesOf(choices, { connector, approved, tools = [], isSaving }) {
  const names = new Set([...tools, ...approved].map(({ name }) => name));
  return [...names].map((name) => {
    const tool = tools.find((one) => one.name === name);
    const saved = approved.find((one) => one.name === name);
    const change = choices.changes.find((one) => one.name === name && (one.digest === null || tool));
    const want = (/** @type {string | undefined} */ digest) => {
      // During a save it is not known what a change would be made against, so the boxes stay as they are.
      if (isSaving) return;
      choices.changes = choices.changes.filter((one) => one.name !== name);
      choices.dropped = choices.dropped.filter((one) => one.name !== name);
      if (digest !== saved?.digest)
        choices.changes.push({ name, digest: digest ?? null, basis: basisOf(connector, saved) });
    };
    return { name, tool, saved, wanted: change ? (change.digest ?? undefined) : saved?.digest, want };
  });
}
