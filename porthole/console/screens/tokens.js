// The screen on which tokens are pasted, chosen and forgotten.
import { h } from "../parts/dom.js";
import { field, text } from "../parts/fields.js";
import { badge, doing, heading, noticeAt, shell, smallButton } from "../parts/widgets.js";
import { admit, forget, hold, use } from "../state/sessions.js";
import { discard, focusOn, secretDraft, state } from "../state/store.js";
import { command, label } from "../state/token.js";

/** @import { Session } from "../state/sessions.js" */

export function tokensScreen() {
  const held = state.sessions;
  return [
    heading("h1", held.length > 0 ? "Tokens" : "Sign in with a token"),
    h("p", { class: "lead" }, "The console sees what its token sees. Tokens are kept for this tab only."),
    held.length > 0 && h("ul", { class: "card flush rows narrow" }, held.map(row)),
    pasteForm(),
  ];
}

/** @param {Session} session */
function row(session) {
  /** @type {(name: string, act: (session: Session) => void) => import("../parts/dom.js").Child} */
  const button = (name, act) => {
    const onClick = () => {
      act(session);
      focusOn("h1");
    };
    return smallButton(name, { "aria-label": `${name} ${label(session)}`, onClick });
  };
  const { tenant, subject, scopes, claims, issuer, server, refusal } = session;
  const who = h("strong", {}, [tenant, subject].filter(Boolean).join(" / ") || "No subject");
  const title = h(
    "div",
    { class: "actions" },
    who,
    [...scopes, ...claims].map((one) => badge(one)),
    standing(session),
  );
  const until = new Date(session.expires).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const kind = `${server ? "Server" : "Agent"} token${issuer ? ` from ${issuer}` : ""}`;
  const unknown = issuer && !server ? " Only the server knows its tenant and scopes." : "";
  const facts = h("small", {}, refusal ? `${kind}. It is refused: ${refusal}.` : `${kind}, until ${until}.${unknown}`);
  const using = session === state.current ? badge("in use") : !refusal && button("Use", use);
  return h(
    "li",
    { class: "toolbar", key: session.token },
    h("div", {}, title, facts),
    h("div", { class: "actions" }, using, button("Forget", forget)),
  );
}

/** @param {Session} session */
function standing({ refusal, isChecked }) {
  if (refusal) return badge("refused", "bad");
  return isChecked && !state.lostSince ? badge("valid", "good") : badge("not checked");
}

function pasteForm() {
  const form = secretDraft(["token"], { token: "" });
  const submit = async () => {
    hold([await admit(form.token)]);
    discard(["token"]);
    location.hash = "#/tools";
    focusOn("main.tools h1");
  };
  return h(
    "form",
    { class: "card stack narrow", ...doing("onSubmit", "token", submit) },
    h("h2", {}, "Add a token"),
    h("p", {}, "Run this beside the server's config, with your tenant's id:"),
    shell(command({ tenant: undefined, subject: undefined, scopes: [] })),
    h("small", {}, "Add --subject and --scope to be one user. An identity provider's token works too."),
    field("token", { label: "Token" }, (own) => text(form, "token", { ...own, type: "password", required: true })),
    noticeAt("token"),
    h("button", { class: "primary" }, "Use this token"),
  );
}
