// The frame around the screens, what it says on all of them, and which screen an address stands for.
import { h } from "./parts/dom.js";
import { select } from "./parts/fields.js";
import { empty, failure, heading, noticeAt, shell, smallButton, waiting, warning } from "./parts/widgets.js";
import { callsScreen } from "./screens/calls.js";
import { connectorScreen } from "./screens/catalog/connector.js";
import { addScreen, editScreen } from "./screens/catalog/custom.js";
import { catalogScreen } from "./screens/catalog/search.js";
import { exploreScreen, queryToolsOf } from "./screens/explore/screen.js";
import { tablesScreen } from "./screens/tables/screen.js";
import { tokensScreen } from "./screens/tokens.js";
import { toolsScreen } from "./screens/tools/screen.js";
import { Unanswered } from "./state/api.js";
import { use } from "./state/sessions.js";
import { state } from "./state/store.js";
import { INSPECT_SCOPE, command, label } from "./state/token.js";

/** @import { Session } from "./state/sessions.js" */

const SECTIONS = new Map([
  ["tools", "Tools"],
  ["explore", "Explore"],
  ["tables", "Tables"],
  ["catalog", "Catalog"],
  ["calls", "Calls"],
  ["tokens", "Tokens"],
]);

export function frame() {
  const session = state.current;
  const [asked, ...path] = location.hash.slice(2).split("/");
  const section = !session ? "tokens" : SECTIONS.has(asked) ? asked : "tools";
  document.title = `${SECTIONS.get(section)} · Porthole`;
  const brand = h("span", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), "Porthole");
  const main = h("main", { key: section, class: section }, screen(session, section, path));
  return [
    h("header", {}, brand, session && [links(session, section), switcher(session)]),
    h("div", { class: "page" }, h("div", { class: "news stack" }, news(session)), main),
  ];
}

/**
 * @param {Session} session
 * @param {string} section
 */
function links(session, section) {
  const hasQueries = session.isChecked && !session.refusal && queryToolsOf(session).length > 0;
  const shown = [...SECTIONS].filter(([id]) => id !== "explore" || id === section || hasQueries);
  const link = (/** @type {string[]} */ [id, name]) =>
    h("a", { key: id, href: `#/${id}`, "aria-current": id === section ? "page" : undefined }, name);
  return h("nav", { "aria-label": "Views" }, shown.map(link));
}

/** @param {Session} session */
function switcher(session) {
  const options = state.sessions.map((one, index) => ({
    value: String(index),
    label: `${one.refusal ? "Refused: " : ""}${label(one)}`,
  }));
  const change = (/** @type {string} */ index) => use(state.sessions[Number(index)]);
  const control = select(String(state.sessions.indexOf(session)), options, change, { id: "caller" });
  return h("div", { class: "acting" }, h("label", { for: "caller" }, "Acting as"), control);
}

/** @param {Session | undefined} session */
function news(session) {
  const since = state.lostSince?.toLocaleTimeString();
  const { reload_failure, withheld = [] } = session?.config ?? {};
  const notReloaded = { message: "The config was not reloaded, and the old one stays in force." };
  return [
    since && failure({ message: `Porthole does not answer. This page has not changed since ${since}.` }),
    reload_failure && failure(notReloaded, h("pre", {}, reload_failure)),
    withheld.length > 0 &&
      warning(
        `These tools are withheld, since their database is down or they do not fit it: ${withheld.join(", ")}.`,
        h("a", { href: "#/tables" }, "See why"),
      ),
    noticeAt("page"),
    failedElsewhere(),
  ];
}

/** The changes that failed after the user had left their screen. Call this after drawing the screen. */
function failedElsewhere() {
  return [...state.notices].map(([key, { error, unseen }]) => {
    if (!unseen) return undefined;
    const { message, requestId } = /** @type {any} */ (error);
    const outcome = error instanceof Unanswered ? "may have failed" : "failed";
    const words = `${unseen.change}, as ${label(unseen.session)}, ${outcome}.\n${message}`;
    return failure({ message: words, requestId }, smallButton("Dismiss", { onClick: () => state.notices.delete(key) }));
  });
}

/**
 * @param {Session | undefined} session
 * @param {string} section
 * @param {string[]} path
 */
function screen(session, section, [item, action]) {
  if (!session || section === "tokens") return tokensScreen();
  const title = heading("h1", SECTIONS.get(section) ?? "");
  const another = h("a", { href: "#/tokens" }, "Paste another token");
  if (session.refusal) return [title, failure({ message: `This token is refused: ${session.refusal}.` }, another)];
  if (!session.isChecked) return [title, waiting("Checking the token…")];
  if (section === "tools") return toolsScreen(session, item);
  if (section === "explore") return exploreScreen(session);

  const how = [h("p", {}, "Make one with:"), shell(command(session)), another];
  if (section === "tables") {
    if (session.config) return tablesScreen(session);
    return [title, empty(`This screen needs a server token with the scope ${INSPECT_SCOPE}`, how)];
  }
  if (!session.server) return [title, empty("This screen needs a server token, and this one is an agent's", how)];
  if (section === "calls") return callsScreen(session);
  if (!item) return catalogScreen(session);
  if (item === "-") return addScreen(session);
  return action === "edit" ? editScreen(session, item) : connectorScreen(session, item);
}
