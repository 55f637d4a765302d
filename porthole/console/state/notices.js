// What the console says about something that the user did. A notice ends with its cause, with the next try, or when the
// screen or the token changes.
import { Unanswered } from "./api.js";
import { redraw, state } from "./store.js";

/** @import { Child } from "../parts/dom.js" */

/**
 * @typedef {object} Notice
 * @property {unknown} [error]
 * @property {() => Child} [success]
 * @property {() => boolean} [holds] Whether it is still true.
 */

/**
 * @param {string} place
 * @param {Notice} notice
 */
export function notify(place, notice) {
  state.notices.set(place, notice);
  redraw();
}

/**
 * Does some work, one at a time for each place. Its failure, or the notice that it gives, is shown there.
 * @param {string} place
 * @param {() => Promise<Notice | void>} work
 */
export async function attempt(place, work) {
  if (state.busy.has(place)) return;
  const session = state.current;
  state.busy.add(place);
  state.notices.delete(place);
  redraw();
  const notice = await work().catch(noticeOf);
  state.busy.delete(place);
  // The notice of one tenant's work would be untrue on another's screen.
  if (notice && state.current === session) state.notices.set(place, notice);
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

/** Call this before drawing. */
export function dropEnded() {
  for (const [place, { holds }] of state.notices) {
    if (holds && !holds()) state.notices.delete(place);
  }
}
