// Requests to `/mcp` and the REST API. A 401 from any of them marks its token as refused.
import { tryParse } from "../parts/json.js";
import { redraw, state } from "./store.js";

/** @import { Session } from "./sessions.js" */

/**
 * @typedef {{ name: string, description: string, inputSchema: Record<string, any>,
 *   _meta?: Record<string, unknown> }} Tool
 * @typedef {{ name: string, arguments: Record<string, unknown> }} Call
 * @typedef {{ texts: string[], isError: boolean, sql?: string, requestId?: string }} Answer
 * @typedef {{ method?: string, body?: unknown, headers?: Record<string, string>, signal?: AbortSignal }} Options
 */

/** Where the server is, with any path prefix of a proxy. */
export const BASE = new URL("../..", import.meta.url);

/** The server said no. */
export class Refused extends Error {
  /**
   * @param {string} message
   * @param {Response} response
   */
  constructor(message, response) {
    super(message);
    this.status = response.status;
    this.requestId = response.headers.get("X-Request-Id") ?? undefined;
  }
}

/** No answer came from Porthole. */
export class Unanswered extends Error {
  constructor() {
    super("No answer came. A change may or may not have been made.");
  }
}

/**
 * @param {Session} session
 * @param {string} path Under `/v1/agents/`.
 * @param {Options} [options]
 */
export async function api(session, path, options) {
  return (await send(session, `v1/agents/${path}`, options)).body;
}

/**
 * @param {Session} session
 * @param {string} method
 * @param {object} params
 * @param {AbortSignal} [signal]
 */
export async function rpc(session, method, params, signal) {
  const request = { jsonrpc: "2.0", id: 1, method, params };
  const { body, response } = await send(session, "mcp", { method: "POST", body: request, signal });
  if (body.error) throw new Refused(body.error.message, response);
  return { ...body.result, requestId: response.headers.get("X-Request-Id") ?? undefined };
}

/**
 * Gives what an agent would get. A token that may inspect also gets the SQL, from the same call.
 * @param {Session} session
 * @param {Call} call
 * @returns {Promise<Answer>}
 */
export async function callTool(session, call) {
  if (!session.config) return callOverMcp(session, call);
  const { body, response } = await send(session, "v1/agents/inspections", { method: "POST", body: call });
  const requestId = response.headers.get("X-Request-Id") ?? undefined;
  return { texts: body.texts, isError: body.is_error, sql: body.sql ?? undefined, requestId };
}

/**
 * @param {Session} session
 * @param {Call} call
 * @returns {Promise<Answer>}
 */
async function callOverMcp(session, call) {
  try {
    const { content, isError, requestId } = await rpc(session, "tools/call", call);
    return { texts: content.map((/** @type {{ text: string }} */ part) => part.text), isError, requestId };
  } catch (error) {
    // MCP reports a tool that does not exist as an error of the protocol.
    if (!(error instanceof Refused) || error.status === 401) throw error;
    return { texts: [error.message], isError: true, requestId: error.requestId };
  }
}

/**
 * @param {Session} session
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<{ body: any, response: Response }>}
 */
export async function send(session, path, { method = "GET", body, headers, signal } = {}) {
  const own = { Authorization: `Bearer ${session.token}`, "Content-Type": "application/json" };
  const request = { method, headers: { ...own, ...headers }, body: JSON.stringify(body), signal };
  const response = await fetch(new URL(path, BASE), request).catch(lose);
  const answer = tryParse(await response.text().catch(lose));
  // A proxy answers with a page of its own while Porthole is down.
  if (answer === undefined && response.status !== 204 && (response.ok || response.status >= 500)) lose();
  if (response.ok) return { body: answer, response };
  const cause = answer?.error?.message ?? answer?.error ?? `The answer (HTTP ${response.status}) is not Porthole's.`;
  if (response.status === 401) refuse(session, cause);
  throw new Refused(cause, response);
}

/** @returns {never} */
function lose() {
  throw new Unanswered();
}

/**
 * Marks a token as no longer good, and drops all that was read with it.
 * @param {Session} session
 * @param {string} why
 */
export function refuse(session, why) {
  session.refusal = why;
  session.config = undefined;
  session.resources.clear();
  for (const { runs } of state.sessions) {
    for (const [key, run] of runs) {
      if (run.sides.some((side) => side.session === session)) runs.delete(key);
    }
  }
  redraw();
}
