// What the API says of connectors, connections and approvals, for all of the catalog's screens.
import { Refused, api, send } from "../../state/api.js";
import { resource } from "../../state/resources.js";
import { draft } from "../../state/store.js";

/** @import { Resource } from "../../state/resources.js" */
/** @import { Session } from "../../state/sessions.js" */

/**
 * @typedef {{ name: string, description?: string, enum?: string[], pattern?: string, default?: string }} Input
 * @typedef {{ id: string, name: string, category: string, description: string, custom: boolean, revision: number,
 *   version: string, schemes: string[], scopes: string[], inputs: Input[], client: { policy: string[], auth_method?: string } }} Connector
 * @typedef {{ id: string, connector_id: string, revision: number, subject: string | null, scheme: string,
 *   status: string, inputs: Record<string, string> }} Connection
 * @typedef {{ name: string, digest: string, limits?: unknown }} Approval
 * @typedef {{ approved: Approval[], version: string }} Approvals
 * @typedef {{ name: string, digest: string, description: string, input_schema: unknown }} Definition
 * @typedef {Definition & { exposed_as: string, previous?: Definition, read_only_hint?: boolean,
 *   destructive_hint?: boolean }} Offered
 */

/** @type {Record<string, string>} */
export const SCHEMES = { none: "No sign-in", bearer: "Bearer token", oauth2_code: "OAuth" };

/** How often a connection's server is asked for its tools, in milliseconds. */
const ASKED_EVERY = 30_000;

/**
 * @param {Session} session
 * @param {string} id
 * @returns {Resource<Connector>}
 */
export function connectorOf(session, id) {
  return resource(session, ["connector", id], async () => {
    const { body, response } = await send(session, `v1/agents/connectors/${encodeURIComponent(id)}`);
    return { ...body, version: versionOf(response) };
  });
}

/**
 * One connection, or `null` once it is gone.
 * @param {Session} session
 * @param {string} id
 * @returns {Resource<Connection | null>}
 */
export function connectionOf(session, id) {
  const gone = (/** @type {unknown} */ error) =>
    error instanceof Refused && error.status === 404 ? null : Promise.reject(error);
  return resource(session, ["connection", id], () => api(session, `connections/${id}`).catch(gone));
}

/**
 * @param {Session} session
 * @param {Connection} connection
 * @returns {Resource<Offered[]>}
 */
export function offeredTo(session, { id, connector_id, status }) {
  const read = async () => (await api(session, `connections/${id}/tools`)).items;
  // Whoever has changed the approvals may have seen newer definitions.
  return resource(
    session,
    ["offered", id, status],
    read,
    ASKED_EVERY,
    approvalsOf(session, connector_id).value?.version,
  );
}

/**
 * @param {Session} session
 * @param {string} connectorId
 * @returns {Resource<Approvals>}
 */
export function approvalsOf(session, connectorId) {
  return resource(session, ["approvals", connectorId], () => exchangeApprovals(session, connectorId));
}

/**
 * Reads the approvals, or replaces them if they still have the version that the new ones were made from.
 * @param {Session} session
 * @param {string} connectorId
 * @param {Approvals} [wanted]
 * @returns {Promise<Approvals>}
 */
export async function exchangeApprovals(session, connectorId, wanted) {
  const put = wanted && {
    method: "PUT",
    body: { approved: wanted.approved },
    headers: { "If-Match": `"${wanted.version}"` },
  };
  const { body, response } = await send(session, `v1/agents/connectors/${connectorId}/tools`, put);
  return { approved: body.approved, version: versionOf(response) };
}

/**
 * What the `ETag` says, without any mark that a proxy has added because it compressed the answer.
 * @param {Response} response
 */
function versionOf(response) {
  return /"([\da-f.]+)/.exec(response.headers.get("ETag") ?? "")?.[1] ?? "";
}

/**
 * Which of a connector's connections the user has searched for, paged to and chosen, and whether the search and the
 * form for a new one are shown. Those two do not follow the list, or they would go away while someone types.
 * @param {Session} session
 * @param {string} connectorId
 */
export function viewOf(session, connectorId) {
  return draft(["connections", session.tenant ?? "", connectorId], {
    subject: "",
    pages: 1,
    chosen: "",
    isLong: false,
    isAdding: false,
  });
}

/** @param {Connection} connection */
export function isUsable({ status }) {
  return status === "connected" || status === "insufficient_scope";
}

/**
 * The API's error in a form's own words. Its sentences begin with the key that they are about.
 * @param {unknown} error
 * @param {(key: string) => string | undefined} nameOf
 * @returns {never}
 */
export function reworded(error, nameOf) {
  if (error instanceof Refused) {
    error.message = error.message.replace(/(^|; )([\w.[\]]+): /g, (whole, before, key) => {
      const name = nameOf(key);
      return name ? `${before && "\n"}${name}: ` : whole;
    });
  }
  throw error;
}
