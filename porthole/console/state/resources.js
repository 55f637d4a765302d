// What screens read from the server. A resource is read again and again while it is on screen, and dropped as soon as it
// is not, so nothing old is ever shown as new.
import { Unanswered, api, rpc } from "./api.js";
import { checkAll } from "./sessions.js";
import { redraw, state } from "./store.js";

/** @import { Tool } from "./api.js" */
/** @import { Session } from "./sessions.js" */

/**
 * @template T
 * @typedef {object} Resource
 * @property {T} [value]
 * @property {unknown} [error]
 * @property {() => Promise<T>} read
 * @property {number} every The milliseconds between two reads.
 * @property {string} basis
 * @property {{ basis: string, at: number }} [origin] The basis on which `value` was read, and when.
 * @property {number} readAt When the last read ended.
 * @property {number} reads How many have begun. Only the answer to the last one counts.
 * @property {boolean} isReading
 * @property {boolean} isShown
 */

/** How often the state is held against the server, in milliseconds. */
export const INTERVAL = 2000;

/**
 * Call this while drawing. `key` must tell this resource from the session's others.
 * @template T
 * @param {Session} session
 * @param {unknown[]} key
 * @param {() => Promise<T>} read
 * @param {number} [every] By default it is read at each interval.
 * @param {string} [basis] When this changes it is read again at once, while what it shows stays in place and keeps the focus.
 * @returns {Resource<T>}
 */
export function resource(session, key, read, every = 0, basis = "") {
  const name = JSON.stringify(key);
  const known = session.resources.get(name);
  const isDue = known?.basis !== basis;
  const one = Object.assign(known ?? { readAt: 0, reads: 0, isReading: false }, { read, every, basis, isShown: true });
  session.resources.set(name, one);
  if (isDue) reload(one);
  return one;
}

/**
 * @param {Session} session
 * @returns {Resource<Tool[]>}
 */
export function toolsOf(session) {
  return resource(session, ["tools"], async () => (await rpc(session, "tools/list", {})).tools);
}

/**
 * The first pages of one of the API's lists.
 * @template T
 * @param {Session} session
 * @param {string} path With a query.
 * @param {{ pages: number }} wanted
 * @returns {Resource<{ items: T[], hasMore: boolean }>}
 */
export function listOf(session, path, wanted) {
  return resource(session, [path], async () => {
    let page = await api(session, path);
    const items = page.items;
    for (let count = 1; count < wanted.pages && page.has_more; count++) {
      page = await api(session, `${path}&cursor=${page.next_cursor}`);
      items.push(...page.items);
    }
    return { items, hasMore: page.has_more };
  });
}

/** @param {Resource<any>} resource */
export async function reload(resource) {
  const number = ++resource.reads;
  const { basis } = resource;
  resource.isReading = true;
  const outcome = await resource.read().then(
    (value) => ({ value, error: undefined, origin: { basis, at: Date.now() } }),
    async (error) => {
      if (error instanceof Unanswered && !state.lostSince) await checkAll();
      // While the whole server is away, the frame says since when the page has not changed.
      return { value: error instanceof Unanswered && state.lostSince ? resource.value : undefined, error };
    },
  );
  if (number !== resource.reads) return;
  Object.assign(resource, outcome, { isReading: false, readAt: Date.now() });
  redraw();
}

/**
 * Reads again, after a change, all that a session follows closely.
 * @param {Session} session
 */
export async function reloadAll(session) {
  await Promise.all([...session.resources.values()].filter(({ every }) => every === 0).map(reload));
}

export function reloadDue() {
  for (const { resources } of state.sessions) {
    for (const one of resources.values()) {
      const isDue = Date.now() - one.readAt >= one.every || one.error instanceof Unanswered;
      if (isDue && !one.isReading) reload(one);
    }
  }
}

/** Call this after drawing. */
export function dropUnshown() {
  for (const { resources } of state.sessions) {
    for (const [name, one] of resources) {
      if (!one.isShown) resources.delete(name);
      one.isShown = false;
    }
  }
}
