// The form that makes a connection.
import { h } from "../../parts/dom.js";
import { field, menu, text } from "../../parts/fields.js";
import { doing, warning } from "../../parts/widgets.js";
import { Refused, api } from "../../state/api.js";
import { reloadAll } from "../../state/resources.js";
import { discard, draft, focusOn, secretDraft } from "../../state/store.js";
import * as consent from "./consent.js";
import { SCHEMES, connectionOf, reworded, viewOf } from "./model.js";

/** @import { Draft } from "../../parts/fields.js" */
/** @import { Connector, Input } from "./model.js" */

/** @typedef {{ name: string, label: string, required: boolean, hint?: string, type?: string, isLong?: boolean }} Credential */

/**
 * @param {import("../../state/sessions.js").Session} session
 * @param {Connector} connector
 */
export function connectForm(session, connector) {
  // Credentials that were typed for one tenant must never be sent for another.
  const key = ["connect", session.tenant ?? "", connector.id];
  const inputs = Object.fromEntries(connector.inputs.map((input) => [input.name, input.enum ? input.default : ""]));
  const { version } = connector;
  const forThisVersion = { version, scheme: connector.schemes[0], inputs };
  const form = draft(key, { ...forThisVersion, subject: "", isSubjectTyped: false });
  const secrets = secretDraft(key, { credentials: {}, wasEmptied: false });
  const hasCredentials = Object.values(secrets.credentials).some(Boolean);
  // The subject follows the token only until credentials are typed, since those are for the subject that stood there.
  if (!form.isSubjectTyped && !hasCredentials) form.subject = session.subject ?? "";
  // Nor must they go to the endpoint of a later revision, or of another connector that has got this id.
  if (form.version !== version) {
    secrets.wasEmptied ||= hasCredentials;
    secrets.credentials = {};
    Object.assign(form, forThisVersion);
  }
  const credentials = credentialsFor(connector, form.scheme);
  const labels = new Map([
    ["subject", "Subject"],
    ...connector.inputs.map(({ name }) => /** @type {const} */ ([`inputs.${name}`, name])),
    ...credentials.map(({ name, label }) => /** @type {const} */ ([`credentials.${name}`, label])),
  ]);

  const submit = async () => {
    const body = {
      connector_id: connector.id,
      scheme: form.scheme,
      subject: form.subject.trim() || null,
      inputs: given(form.inputs, connector.inputs),
      credentials: given(secrets.credentials, credentials),
    };
    const request = { method: "POST", body, headers: { "If-Match": `"${version}"` } };
    const connection = await api(session, "connections", request).catch(async (error) => {
      if (error instanceof Refused && error.status === 412) {
        error.message = "Nothing was connected, since the connector has just changed.";
        await reloadAll(session);
      }
      const existing = error instanceof Refused && /^(\S+) already connects /.exec(error.message)?.[1];
      return existing ? { existing } : reworded(error, (path) => labels.get(path));
    });
    if (connection.existing) {
      const owner = body.subject ?? `All of ${session.tenant}`;
      const holds = () => !session.refusal && connectionOf(session, connection.existing).value !== null;
      return { error: new Error(`${owner} is already connected. Disconnect that first.`), holds };
    }
    discard(key);
    Object.assign(viewOf(session, connector.id), { chosen: connection.id, isAdding: false });
    await reloadAll(session);
    focusOn("#connections");
    return connection.status === "pending" ? consent.begin(session, connection) : undefined;
  };
  const schemes = connector.schemes.map((value) => ({ value, label: SCHEMES[value] }));
  const hint = `One user's id. Left empty, all of ${session.tenant} shares the account.`;
  return h(
    "form",
    { class: "stack", ...doing("onSubmit", `connect ${connector.id}`, submit, `Connecting ${connector.name}`) },
    secrets.wasEmptied &&
      warning("The connector has changed, so the credentials were cleared. Check it, and type them again."),
    field("scheme", { label: "Sign in with" }, (own) => menu(form, "scheme", schemes, own)),
    connector.inputs.map((input) => inputField(form.inputs, input)),
    credentials.map((credential) => credentialField(secrets.credentials, credential)),
    field("subject", { label: "Subject", hint, aside: "optional" }, (own) =>
      text(form, "subject", { ...own, onInput: () => (form.isSubjectTyped = true) }),
    ),
    h("button", { class: "primary" }, "Connect"),
  );
}

/**
 * @param {Draft} typed
 * @param {Input} input
 */
function inputField(typed, input) {
  const required = input.default === undefined;
  const options = input.enum?.map((value) => ({ value }));
  return field(`input-${input.name}`, { label: input.name, hint: input.description }, (own) =>
    options
      ? menu(typed, input.name, options, { ...own, required })
      : text(typed, input.name, { ...own, required, placeholder: input.default }),
  );
}

/**
 * @param {Draft} typed
 * @param {Credential} credential
 */
function credentialField(typed, { name, label, required, hint, type, isLong }) {
  return field(`credential-${name}`, { label, hint, aside: required ? undefined : "optional" }, (own) =>
    text(typed, name, { ...own, required, type }, isLong ? "textarea" : "input"),
  );
}

/**
 * @param {Connector} connector
 * @param {string} scheme
 * @returns {Credential[]}
 */
function credentialsFor({ client }, scheme) {
  if (scheme === "bearer") return [{ name: "token", label: "Token", type: "password", required: true }];
  if (scheme !== "oauth2_code" || !client.policy.includes("customer")) return [];
  const required = client.policy.length === 1;
  const id = { name: "client_id", label: "Client id", required, hint: "For an OAuth client of the tenant's own." };
  if (client.auth_method !== "private_key_jwt") {
    return [id, { name: "client_secret", label: "Client secret", type: "password", required: false }];
  }
  const key = { name: "private_key", label: "Private key", required, hint: "RSA, as PEM.", isLong: true };
  return [id, key, { name: "key_id", label: "Key id", required: false }];
}

/**
 * @param {Draft} typed
 * @param {{ name: string }[]} asked
 */
function given(typed, asked) {
  return Object.fromEntries(asked.map(({ name }) => [name, typed[name]?.trim()]).filter(([, value]) => value));
}
