// All that the console knows. Screens keep nothing of their own: each is a function of this, and is drawn again after
// every change.

/** @import { Notice } from "./notices.js" */
/** @import { Session } from "./sessions.js" */

const DRAFTS = "porthole.drafts";

export const state = {
  /** @type {Session[]} The tokens that this tab holds, each with what has been read with it. */
  sessions: [],
  /** @type {Session | undefined} */
  current: undefined,
  /** @type {string | undefined} The version of the config, as a token that may inspect was last told it. */
  configVersion: undefined,
  /** How often that version has changed. What was read before a change is no longer shown. */
  configChanges: 0,
  /** @type {Date | undefined} Since when the server has not answered. */
  lostSince: undefined,
  /** @type {Map<string, Notice>} By the caller and the place where each is shown. */
  notices: new Map(),
  /** @type {Set<string>} The places whose work is under way. */
  busy: new Set(),
  /** @type {string | undefined} The selector of an element that gets the focus as soon as it is there. */
  focus: undefined,
  /** Whether the user has filled in something since they last pressed a button or followed a link. */
  isTyping: false,
  /** @type {string | undefined} The selector of an element that is scrolled into view after the next drawing. */
  revealed: undefined,
};

/** @type {Map<string, any>} */
const drafts = new Map(JSON.parse(sessionStorage.getItem(DRAFTS) ?? "[]"));
/** @type {Map<string, any>} */
const secrets = new Map();
addEventListener("pagehide", () => sessionStorage.setItem(DRAFTS, JSON.stringify([...drafts])));

let draw = () => {};
let isDue = false;

/** @param {() => void} how */
export function drawWith(how) {
  draw = how;
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/** @param {string} selector */
export function focusOn(selector) {
  state.focus = selector;
  redraw();
}

/** @param {string} selector */
export function reveal(selector) {
  state.revealed = selector;
  redraw();
}

/**
 * What the user has typed or chosen in one form, to be changed in place. It outlasts a change of screen or token, a reload
 * and a consent.
 * @template T
 * @param {string[]} key
 * @param {T} blank
 * @returns {T}
 */
export function draft(key, blank) {
  return kept(drafts, key, blank);
}

/**
 * The same for what must not outlast the page, such as credentials. It is never written to storage.
 * @template T
 * @param {string[]} key
 * @param {T} blank
 * @returns {T}
 */
export function secretDraft(key, blank) {
  return kept(secrets, key, blank);
}

/** @param {string[]} key */
export function discard(key) {
  drafts.delete(JSON.stringify(key));
  secrets.delete(JSON.stringify(key));
}

export function discardAll() {
  drafts.clear();
  secrets.clear();
}

/**
 * @param {Map<string, any>} all
 * @param {string[]} key
 * @param {unknown} blank
 */
function kept(all, key, blank) {
  const name = JSON.stringify(key);
  if (!all.has(name)) all.set(name, blank);
  return all.get(name);
}
