// The screens that add a tenant's own MCP server to its catalog, and that change one. Adding never replaces.
import { h } from "../../parts/dom.js";
import { choices, field, text } from "../../parts/fields.js";
import { doing, heading, loaded, noticeAt, smallButton, warning } from "../../parts/widgets.js";
import { Refused, api } from "../../state/api.js";
import { discard, draft, secretDraft } from "../../state/store.js";
import { SCHEMES, connectorOf, reworded } from "./model.js";

/** @import { Child } from "../../parts/dom.js" */
/** @import { Session } from "../../state/sessions.js" */
/** @import { Connector } from "./model.js" */

/**
 * @typedef {{ name: string, id: string, description: string, schemes: string[], scopes: string, begunFrom?: string,
 *   isIdTyped?: boolean }} Form
 */

const ID = /^custom_[a-z][a-z0-9_]{0,56}$/;
/** @type {Record<string, string>} */
const LABELS = {
  name: "Name",
  id: "Id",
  endpoint: "Endpoint",
  description: "Description",
  schemes: "Ways to sign in",
  scopes: "OAuth scopes",
};

/** @param {Session} session */
export function addScreen(session) {
  const key = ["add connector"];
  const form = draft(key, /** @type {Form} */ ({ name: "", id: "", description: "", schemes: [], scopes: "" }));
  if (!form.isIdTyped) form.id = form.name.trim() && suggestedId(form.name);
  const add = async () => {
    const id = form.id.trim();
    if (!ID.test(id)) {
      throw new Error("Id: write custom_, a letter from a to z, and then up to 56 more of those letters, digits or _.");
    }
    await save(session, key, { ...bodyOf(form, key, undefined), id }, { "If-None-Match": "*" }).catch((error) => {
      if (!(error instanceof Refused && error.status === 412)) throw error;
      throw new Error(
        `Id: ${session.tenant} already has a connector ${id}. Choose another id, or edit that connector.`,
      );
    });
  };
  const hint = "The names of its tools begin with this. It cannot be changed later.";
  const id = field("id", { label: LABELS.id, hint }, (own) =>
    text(form, "id", { ...own, required: true, placeholder: "custom_wiki", onInput: () => (form.isIdTyped = true) }),
  );
  return [
    h("a", { class: "back", href: "#/catalog" }, "Catalog"),
    heading("h1", "Add a custom connector"),
    h("p", { class: "lead" }, `An MCP server that only ${session.tenant} can see and connect.`),
    formOf(form, key, id, "Add connector", add),
  ];
}

/**
 * @param {Session} session
 * @param {string} id
 */
export function editScreen(session, id) {
  const back = h("a", { class: "back", href: `#/catalog/${id}` }, "Back");
  return [back, loaded(connectorOf(session, id), (connector) => editor(session, connector))];
}

/**
 * @param {Session} session
 * @param {Connector} connector
 */
function editor(session, connector) {
  const { id, name, description, schemes, revision, version } = connector;
  const key = ["edit connector", session.tenant ?? "", id];
  const form = draft(
    key,
    /** @type {Form} */ ({ id, name, description, schemes, begunFrom: version, scopes: connector.scopes.join(" ") }),
  );
  const isOvertaken = form.begunFrom !== version;
  const change = async () => {
    if (isOvertaken) throw new Error("Nothing was saved, since that would undo the other change.");
    await save(session, key, bodyOf(form, key, connector), { "If-Match": `"${version}"` });
  };
  const anew = smallButton(`Start again from revision ${revision}`, { onClick: () => discard(key) });
  return [
    heading("h1", `Edit ${name}`),
    h(
      "p",
      { class: "lead" },
      "This makes the next revision. Connections keep their endpoint until they are made again.",
    ),
    isOvertaken && warning("The connector has changed since you began.", anew),
    formOf(form, key, undefined, "Save revision", change),
  ];
}

/**
 * @param {Form} form
 * @param {string[]} key
 * @param {Child} id
 * @param {string} button
 * @param {() => Promise<void>} submit
 */
function formOf(form, key, id, button, submit) {
  const where = "A public https URL, or one in the operator's egress.allow. It is never shown again.";
  const endpoint = { required: true, inputmode: "url", placeholder: "https://wiki.example.com/mcp" };
  const schemes = Object.entries(SCHEMES).map(([value, label]) => ({ value, label }));
  const scopes = {
    label: LABELS.scopes,
    hint: "Separated by spaces. Left empty, the server names them.",
    aside: "optional",
  };
  const place = key.join(" ");
  return h(
    "form",
    { class: "card stack narrow", ...doing("onSubmit", place, submit, `Saving the connector ${form.name}`) },
    field("name", { label: LABELS.name }, (own) => text(form, "name", { ...own, required: true })),
    id,
    field("endpoint", { label: LABELS.endpoint, hint: where }, (own) =>
      text(secretsOf(key), "endpoint", { ...own, ...endpoint }),
    ),
    field("description", { label: LABELS.description, aside: "optional" }, (own) => text(form, "description", own)),
    field("schemes", { label: LABELS.schemes }, (own) =>
      choices(form, "schemes", schemes, { ...own, "aria-label": LABELS.schemes }),
    ),
    form.schemes.includes("oauth2_code") && field("scopes", scopes, (own) => text(form, "scopes", own)),
    noticeAt(place),
    h("button", { class: "primary" }, button),
  );
}

/**
 * An endpoint's path may hold a key.
 * @param {string[]} key
 */
function secretsOf(key) {
  return secretDraft(key, { endpoint: "" });
}

/**
 * A name without Latin letters gets an id from its characters' numbers, so that two names seldom get the same one.
 * @param {string} name
 */
function suggestedId(name) {
  const plain = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = [...(plain.match(/[a-z0-9]+/g) ?? [])];
  if (/[^\P{L}a-z]/u.test(plain)) {
    words.push([...plain].reduce((sum, one) => (sum * 31 + (one.codePointAt(0) ?? 0)) % 36 ** 4, 0).toString(36));
  }
  if (!/^[a-z]/.test(plain.match(/[a-z0-9]/)?.[0] ?? "")) words.unshift("mcp");
  return `custom_${words.join("_")}`.slice(0, 64);
}

/**
 * What the form does not show is kept as it was.
 * @param {Form} form
 * @param {string[]} key
 * @param {Connector | undefined} before
 */
function bodyOf({ id, name, description, schemes, scopes }, key, before) {
  if (schemes.length === 0) throw new Error("Choose at least one way to sign in.");
  const client = before?.client.policy.length ? before.client : { policy: ["customer", "cimd", "dcr"] };
  const oauth = schemes.includes("oauth2_code") && { scopes: scopes.match(/\S+/g), client };
  const endpoint = secretsOf(key).endpoint.trim();
  return { id, name, category: before?.category, description: description.trim(), endpoint, schemes, ...oauth };
}

/**
 * @param {Session} session
 * @param {string[]} key
 * @param {object} body
 * @param {Record<string, string>} headers
 */
async function save(session, key, body, headers) {
  const saved = await api(session, "connectors", { method: "POST", body, headers }).catch((error) =>
    reworded(error, (path) => LABELS[path.split(/[.[]/)[0]]),
  );
  discard(key);
  location.hash = `#/catalog/${saved.id}`;
}
