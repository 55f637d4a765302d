// What the console says about something that the user did. A notice ends with its cause, with the next try, or when the
// screen or the token changes. A change that failed is the exception: its notice stays until it has been seen.
import { Unanswered } from "./api.js";
import { redraw, state } from "./store.js";
import { identity } from "./token.js";

/** @import { Child } from "../parts/dom.js" */
/** @import { Session } from "./sessions.js" */

/**
 * @typedef {object} Notice
 * @property {unknown} [error]
 * @property {() => Child} [success]
 * @property {() => boolean} [holds] Whether it is still true.
 * @property {{ change: string, session: Session }} [unseen] The change that failed, until its place has been drawn.
 */

/**
 * Each caller has their own places, so one's work neither holds up another's nor is reported as theirs.
 * @param {string} place
 */
function keyOf(place) {
  return `${state.current && identity(state.current)} ${place}`;
}

/**
 * @param {string} place
 * @param {Notice} notice
 */
export function notify(place, notice) {
  state.notices.set(keyOf(place), notice);
  redraw();
}

/**
 * Call this while drawing a place. Its notice then counts as seen.
 * @param {string} place
 */
export function noticeFor(place) {
  const notice = state.notices.get(keyOf(place));
  delete notice?.unseen;
  return notice;
}

/** @param {string} place */
export function isBusy(place) {
  return state.busy.has(keyOf(place));
}

/**
 * Does some work, one at a time for each place. Its failure, or the notice that it gives, is shown there.
 * @param {string} place
 * @param {() => Promise<Notice | void>} work
 * @param {string} [change] What the work changes on the server, in words. Its failure is then told on any screen.
 */
export async function attempt(place, work, change) {
  if (isBusy(place)) return;
  const [key, session] = [keyOf(place), state.current];
  state.busy.add(key);
  state.notices.delete(key);
  redraw();
  const notice = await work().catch(noticeOf);
  state.busy.delete(key);
  if (notice?.error && change && session) notice.unseen = { change, session };
  if (notice && (notice.unseen || state.current === session)) state.notices.set(key, notice);
  redraw();
}

/**
 * @param {unknown} error
 * @returns {Notice}
 */
export function noticeOf(error) {
  if (!(error instanceof Unanswered)) return { error };
  // It ends when the server is back. If the server was never away, only this request was lost, and it stays.
  let wasAway = false;
  const holds = () => {
    wasAway ||= state.lostSince !== undefined;
    return !wasAway || state.lostSince !== undefined;
  };
  return { error, holds };
}

/** Call this when the screen or the token changes. */
export function dropSeen() {
  for (const [key, { unseen }] of state.notices) {
    if (!unseen) state.notices.delete(key);
  }
}

/** Call this before drawing. */
export function dropEnded() {
  for (const [key, { holds, unseen }] of state.notices) {
    const hasEnded = unseen ? !isHeld(unseen.session) : holds && !holds();
    if (hasEnded) state.notices.delete(key);
  }
}

/**
 * Whether this token still works, or one that has replaced it.
 * @param {Session} session
 */
function isHeld(session) {
  return state.sessions.some((one) => !one.refusal && identity(one) === identity(session));
}
