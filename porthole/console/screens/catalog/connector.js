// The screen of one connector: its connections, and its tools with their approvals.
import { h } from "../../parts/dom.js";
import { badge, doing, heading, loaded, noticeAt, smallButton } from "../../parts/widgets.js";
import { Refused, api } from "../../state/api.js";
import { reloadAll } from "../../state/resources.js";
import { discard } from "../../state/store.js";
import { approvalsForm } from "./approvals.js";
import { connectionsOf, connectionsView } from "./connections.js";
import { connectorOf } from "./model.js";

/** @import { Session } from "../../state/sessions.js" */
/** @import { Connector } from "./model.js" */

/**
 * @param {Session} session
 * @param {string} id
 */
export function connectorScreen(session, id) {
  const back = h("a", { class: "back", href: "#/catalog" }, "Catalog");
  return [back, loaded(connectorOf(session, id), (connector) => page(session, connector))];
}

/**
 * @param {Session} session
 * @param {Connector} connector
 */
function page(session, connector) {
  const { id, name, description, revision, custom } = connector;
  const remove = async () => {
    if (!confirm(`Delete the connector ${name}, with its approvals?`)) return;
    try {
      await api(session, `connectors/${id}`, { method: "DELETE" });
    } catch (error) {
      if (!(error instanceof Refused && error.status === 409)) throw error;
      // The notice ends with the last connection, which the list may not have yet.
      await reloadAll(session);
      return { error, holds: () => !session.refusal && connectionsOf(session, connector).shown.length > 0 };
    }
    for (const form of ["approvals", "connect", "connections", "edit connector"])
      discard([form, session.tenant ?? "", id]);
    location.hash = "#/catalog";
  };
  const edit = h("a", { class: "button small", href: `#/catalog/${id}/edit` }, "Edit connector");
  const place = `delete ${id}`;
  const deleting = smallButton("Delete connector", doing("onClick", place, remove, `Deleting ${name}`));
  const changes = custom && h("div", { class: "actions" }, edit, deleting);
  const connections = connectionsOf(session, connector);
  return [
    h(
      "div",
      { class: "toolbar" },
      h("div", { class: "actions" }, heading("h1", name), badge(id), badge(`revision ${revision}`)),
      changes,
    ),
    description && h("p", { class: "lead prose" }, description),
    connector.schemes.includes("oauth2_code") && scopesOf(connector),
    noticeAt(place),
    h(
      "div",
      { class: "connector" },
      h(
        "section",
        { class: "stack" },
        heading("h2", "Connections", "connections"),
        connectionsView(session, connector, connections),
      ),
      h(
        "section",
        { class: "stack" },
        heading("h2", "Tools", "offered"),
        approvalsForm(session, connector, connections),
      ),
    ),
  ];
}

/** @param {Connector} connector */
function scopesOf({ scopes }) {
  const listed =
    scopes.length > 0 ? scopes.map((scope) => badge(scope)) : h("small", {}, "those that the server names");
  return h("section", { class: "actions", "aria-label": "OAuth scopes" }, h("small", {}, "A consent asks for"), listed);
}
