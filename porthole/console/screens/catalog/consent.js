// An OAuth consent that leaves this tab and comes back to it.
import { BASE, Refused, api } from "../../state/api.js";
import { checkAll, use } from "../../state/sessions.js";
import { state } from "../../state/store.js";
import { identity } from "../../state/token.js";
import { connectionOf, viewOf } from "./model.js";

/** @import { Notice } from "../../state/notices.js" */

const BEGUN = "porthole.consent";

/**
 * @param {import("../../state/sessions.js").Session} session
 * @param {import("./model.js").Connection} connection
 */
export async function begin(session, connection) {
  const secret = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const body = { return_url: new URL(`console?state=${secret}`, BASE).href };
  const attempt = await api(session, `connections/${connection.id}/authorizations`, { method: "POST", body }).catch(
    (error) => {
      const isElsewhere = error instanceof Refused && error.message.startsWith("return_url:");
      throw isElsewhere ? new Error("A consent cannot return to this address. Open the console at public_url.") : error;
    },
  );
  sessionStorage.setItem(BEGUN, JSON.stringify({ state: secret, connection, caller: identity(session) }));
  location.assign(attempt.launch_url);
}

/**
 * Confirms only what this tab began. A link from someone else would otherwise attach their account, or have this
 * user's attached to their connection.
 * @param {URLSearchParams} query
 * @returns {Promise<Notice>}
 */
export async function finish(query) {
  const begun = JSON.parse(sessionStorage.getItem(BEGUN) ?? "null");
  if (!begun || begun.state !== query.get("state") || begun.connection.id !== query.get("connection_id")) {
    throw new Error("This tab did not begin that consent, so it was not confirmed.");
  }
  sessionStorage.removeItem(BEGUN);
  // An identity provider's tenant is known only once the server has been asked.
  await checkAll();
  const session = state.sessions.find((one) => identity(one) === begun.caller);
  if (!session) throw new Error("The token that began the consent is gone, so it was not confirmed.");
  const { id, connector_id, subject } = begun.connection;
  use(session);
  viewOf(session, connector_id).chosen = id;
  history.replaceState(null, "", `#/catalog/${connector_id}`);

  const exists = () => !session.refusal && connectionOf(session, id).value !== null;
  if (!query.has("code")) return { error: new Error(whyNot(query)), holds: exists };
  await api(session, `connections/${id}/confirmations`, { method: "POST", body: { code: query.get("code"), subject } });
  const isConnected = () => exists() && (connectionOf(session, id).value?.status ?? "connected") === "connected";
  return { success: () => "The account is connected.", holds: isConnected };
}

/** @param {URLSearchParams} query */
function whyNot(query) {
  if (query.get("error") === "access_denied") return "The consent was declined. Nothing has changed.";
  return `The consent failed: ${query.get("error_description")}\nPress Authorize to try again.`;
}
