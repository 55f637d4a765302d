// The tokens that this tab holds, and what the server says of each.
import { Refused, Unanswered, api, refuse, rpc } from "./api.js";
import { dropSeen } from "./notices.js";
import { discardAll, redraw, state } from "./store.js";
import { identity, read } from "./token.js";

/** @import { Resource } from "./resources.js" */
/** @import { Run } from "./runs.js" */
/** @import { Caller } from "./token.js" */

/**
 * @typedef {{ version: string, reload_failure: string | null, withheld: string[] }} Config
 * @typedef {object} Standing
 * @property {boolean} isChecked Whether the server has taken the token at least once.
 * @property {string} [refusal] Why the server no longer takes it.
 * @property {Config} [config] Only a token that may inspect has this.
 * @property {Map<string, Resource<any>>} resources
 * @property {Map<string, Run>} runs
 * @typedef {Caller & Standing} Session
 */

const [ALL, CURRENT] = ["porthole.tokens", "porthole.current"];
/** How long a check waits for the server, in milliseconds. */
const PATIENCE = 10_000;

/** Takes up the tokens that this tab held before it was reloaded. */
export function restore() {
  const tokens = (sessionStorage.getItem(ALL) ?? "").split(" ");
  state.sessions = tokens.flatMap((token) => open(token) ?? []);
  state.current = state.sessions.find(({ token }) => token === sessionStorage.getItem(CURRENT)) ?? state.sessions[0];
}

/**
 * Has the server check a token that is not held yet.
 * @param {string} text
 */
export async function admit(text) {
  const session = open(text);
  if (!session) {
    throw new Error("This is not a whole token. A token is three runs of letters and digits, joined by dots.");
  }
  await check(session);
  return session;
}

/**
 * Holds these in place of other tokens for the same callers, and switches to the first.
 * @param {Session[]} added
 */
export function hold(added) {
  const all = new Map([...state.sessions, ...added].map((session) => [identity(session), session]));
  const replaced = state.sessions.filter((session) => all.get(identity(session)) !== session);
  replaced.forEach((session) => refuse(session, "it was replaced"));
  state.sessions = [...all.values()];
  if (added.length > 0) use(all.get(identity(added[0])));
}

/** @param {Session | undefined} session */
export function use(session) {
  state.current = session;
  dropSeen();
  sessionStorage.setItem(ALL, state.sessions.map(({ token }) => token).join(" "));
  sessionStorage.setItem(CURRENT, session?.token ?? "");
  redraw();
}

/** @param {Session} session */
export function forget(session) {
  // Forgetting the last token that works is signing out. One that was refused is more likely about to be replaced.
  if (state.sessions.length === 1 && !session.refusal) discardAll();
  refuse(session, "it was forgotten");
  state.sessions = state.sessions.filter((other) => other !== session);
  use(state.current === session ? state.sessions[0] : state.current);
}

/** Asks the server about each token that it has not refused. That also shows whether it answers at all. */
export async function checkAll() {
  const sessions = usable();
  const outcomes = await Promise.allSettled(sessions.map(check));
  const isLost =
    outcomes.length > 0 && outcomes.every((one) => one.status === "rejected" && one.reason instanceof Unanswered);
  state.lostSince = isLost ? (state.lostSince ?? new Date()) : undefined;
  // The server's clock decides when a token ends, unless the server cannot be asked.
  const ended = sessions.filter(({ expires }) => isLost && expires <= Date.now());
  ended.forEach((session) => refuse(session, "the token has expired"));
  redraw();
}

export function usable() {
  return state.sessions.filter(({ refusal }) => !refusal);
}

/**
 * @param {string} text
 * @returns {Session | undefined}
 */
function open(text) {
  const caller = read(text);
  return caller && { ...caller, isChecked: false, resources: new Map(), runs: new Map() };
}

/**
 * An agent's token is checked over MCP. Only the server knows whether an identity provider's token is an agent's.
 * @param {Session} session
 */
async function check(session) {
  const signal = AbortSignal.timeout(PATIENCE);
  if (session.server || (session.issuer && !session.isChecked)) await readSession(session, signal);
  else await rpc(session, "ping", {}, signal);
  session.isChecked = true;
  redraw();
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
async function readSession(session, signal) {
  const seen = await api(session, "session", { signal }).catch((error) => {
    if (!(error instanceof Refused && error.status === 403 && session.issuer)) throw error;
  });
  if (session.refusal) return;
  session.server = seen !== undefined;
  session.tenant = seen?.tenant;
  session.scopes = seen?.scopes ?? [];
  session.config = seen?.config;
  if (!session.config) return;
  if (state.configVersion && state.configVersion !== session.config.version) state.configChanges += 1;
  state.configVersion = session.config.version;
}
