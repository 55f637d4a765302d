// Has the server write the question as a fixed tool.
import { h } from "../../parts/dom.js";
import { heading, listing, loaded, shell, smallButton, warning } from "../../parts/widgets.js";
import { Refused, api } from "../../state/api.js";
import { resource } from "../../state/resources.js";
import { basisOf } from "../../state/runs.js";
import { draft, focusOn } from "../../state/store.js";
import { INSPECT_SCOPE, command } from "../../state/token.js";
import { quoted } from "./offer.js";

/** @import { Call } from "../../state/api.js" */
/** @import { Session } from "../../state/sessions.js" */
/** @import { Offer } from "./offer.js" */

/** The call that was copied. The tool is shown only while the form still says the same. */
function copied() {
  return draft(["copied"], { call: "" });
}

/** @param {Call} call */
export function copyButton(call) {
  const onClick = (/** @type {{ target: HTMLButtonElement }} */ { target }) => {
    if (!target.form?.reportValidity()) return;
    copied().call = JSON.stringify(call);
    focusOn("#fixed-tool");
  };
  return h("button", { type: "button", onClick }, "Copy as a tool");
}

/**
 * @param {Session} session
 * @param {Call} call
 * @param {Offer} offer
 */
export function copyResult(session, call, offer) {
  if (copied().call !== JSON.stringify(call)) return undefined;
  const close = smallButton("Close", { onClick: () => ((copied().call = ""), focusOn("h1")) });
  const top = h("div", { class: "toolbar" }, heading("h2", "As a fixed tool", "fixed-tool"), close);
  const needs = [h("p", {}, `That needs a server token with the scope ${INSPECT_SCOPE}:`), shell(command(session))];
  return h("section", { class: "card stack" }, top, session.config ? toolView(session, call, offer) : needs);
}

/**
 * @param {Session} session
 * @param {Call} call
 * @param {Offer} offer
 */
function toolView(session, call, { table }) {
  // Without `select`, a query shows the columns that this caller may see.
  const select = table.columns?.map(({ name }) =>
    quoted(name) === name ? name : `${quoted(name)} as ${quoted(name)}`,
  );
  const body = { ...call, arguments: { select, ...call.arguments } };
  /** @type {() => Promise<{ yaml?: string, arguments?: object, whyNot?: string }>} */
  const read = () =>
    api(session, "drafts", { method: "POST", body }).catch((error) => {
      if (error instanceof Refused && error.status === 409) return { whyNot: error.message };
      throw error;
    });
  return loaded(resource(session, ["fixed tool", body, basisOf(session, call.name)], read, Infinity), (tool) => {
    if (!tool.yaml) return warning(h("span", { class: "prose" }, `${tool.whyNot?.replace(/^n/, "N")}.`));
    const values = JSON.stringify(tool.arguments);
    return [
      h(
        "p",
        {},
        "Put this under tools in porthole.yaml. Then give it a name and a description that tell a model what it answers.",
      ),
      listing("YAML", tool.yaml),
      values !== "{}" &&
        h("p", {}, "The model gives the values. These repeat the question: ", h("code", { id: "values" }, values)),
    ];
  });
}
