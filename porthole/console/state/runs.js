// Calls that the user has run, as one token or as two. A result is kept only while its tool and the config stay the same.
import { callTool } from "./api.js";
import { reload, toolsOf } from "./resources.js";
import { checkAll } from "./sessions.js";
import { redraw, state } from "./store.js";

/** @import { Plot } from "../parts/chart.js" */
/** @import { Answer, Call } from "./api.js" */
/** @import { Session } from "./sessions.js" */

/**
 * @typedef {{ session: Session, basis: string, takesCursor?: boolean, pages: Answer[] }} Side
 * @typedef {{ call: Call, plot?: Plot, sides: Side[], ranAt?: Date, isOutdated?: boolean }} Run
 */

/**
 * @param {Session[]} sessions The first one keeps the run.
 * @param {string} key
 * @param {Call} call
 * @param {Plot} [plot]
 */
export async function start(sessions, key, call, plot) {
  const { runs } = sessions[0];
  /** @type {Run} */
  const run = { call, plot, sides: sessions.map((session) => ({ session, basis: "", pages: [] })) };
  runs.set(key, run);
  redraw();
  try {
    // A change that the page has not noticed yet would otherwise make the new result look old.
    await Promise.all([checkAll(), ...sessions.map((session) => reload(toolsOf(session)))]);
    const calls = run.sides.map(async (side) => {
      side.basis = basisOf(side.session, call.name) ?? "";
      const tool = toolsOf(side.session).value?.find(({ name }) => name === call.name);
      side.takesCursor = tool?.inputSchema.properties?.cursor !== undefined;
      side.pages.push(await callTool(side.session, call));
    });
    await Promise.all(calls);
    run.ranAt = new Date();
  } catch (error) {
    runs.delete(key);
    throw error;
  }
}

/**
 * @param {Run} run
 * @param {Side} side
 * @param {string} cursor
 */
export async function readNextPage({ call }, side, cursor) {
  const page = await callTool(side.session, { ...call, arguments: { ...call.arguments, cursor } });
  if (page.isError)
    throw Object.assign(new Error(`${call.name} failed: ${page.texts[0]}`), { requestId: page.requestId });
  side.pages.push(page);
}

/**
 * Call this while drawing. A run that has been outdated loses its results for good.
 * @param {Session} session
 * @param {string} key
 */
export function runOf(session, key) {
  const run = session.runs.get(key);
  for (const side of run?.sides ?? []) {
    const basis = basisOf(side.session, run?.call.name ?? "");
    if (run?.ranAt && basis !== undefined && basis !== side.basis) Object.assign(run, { isOutdated: true, sides: [] });
  }
  return run;
}

/**
 * All that a result depends on and that the console can see, apart from the rows. It is unknown until the tools are listed.
 * @param {Session} session
 * @param {string} name
 */
export function basisOf(session, name) {
  const tools = toolsOf(session).value;
  return tools && JSON.stringify([state.configChanges, tools.find((tool) => tool.name === name)]);
}
