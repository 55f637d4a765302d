// Starts the console, takes what is secret out of the address, and keeps the state in step with the server.
import { frame } from "./frame.js";
import { keepingFocus } from "./parts/dom.js";
import { isSupported } from "./parts/json.js";
import { failure } from "./parts/widgets.js";
import * as consent from "./screens/catalog/consent.js";
import { dropEnded, dropSeen, noticeOf, notify } from "./state/notices.js";
import { INTERVAL, dropUnshown, reloadDue } from "./state/resources.js";
import { admit, checkAll, hold, restore } from "./state/sessions.js";
import { drawWith, focusOn, redraw, state } from "./state/store.js";
import { render } from "./vendor/preact.js";

document.body.replaceChildren();
if (isSupported) {
  restore();
  await arrive();
  drawWith(draw);
  redraw();
  addEventListener("hashchange", () => arrive().then(() => focusOn("h1")));
  for (const type of ["input", "click", "submit", "hashchange"]) {
    addEventListener(type, () => (state.isTyping = type === "input"), { capture: true });
  }
  addEventListener("visibilitychange", follow);
  setInterval(follow, INTERVAL);
  follow();
} else {
  history.replaceState(null, "", location.pathname);
  const message = "This browser would round large numbers, since it lacks JSON.rawJSON. Use a newer one.";
  render(failure({ message }), document.body);
}

function draw() {
  dropEnded();
  keepingFocus(() => render(frame(), document.body));
  dropUnshown();
  if (state.revealed) document.querySelector(state.revealed)?.scrollIntoView({ block: "nearest" });
  state.revealed = undefined;
  // Work that ends late must not take the focus from someone who has gone on.
  if (state.isTyping) state.focus = undefined;
  const wanted = state.focus && document.querySelector(state.focus);
  if (wanted instanceof HTMLElement) {
    state.focus = undefined;
    wanted.focus();
  }
}

function follow() {
  if (document.hidden) return;
  checkAll();
  reloadDue();
  redraw();
}

/** Takes tokens and the end of a consent out of the address, before anything else happens. */
async function arrive() {
  const query = new URLSearchParams(location.search);
  const tokens = new URLSearchParams(location.hash.slice(1)).getAll("token");
  history.replaceState(null, "", location.pathname + (tokens.length > 0 ? "" : location.hash));
  dropSeen();
  if (tokens.length > 0) await holdFromLink(tokens);
  if (query.has("connection_id")) notify("page", await consent.finish(query).catch(noticeOf));
}

/**
 * A token that the server does not take must not replace one that works.
 * @param {string[]} tokens
 */
async function holdFromLink(tokens) {
  const outcomes = await Promise.allSettled(tokens.map(admit));
  hold(outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? outcome.value : [])));
  const lines = outcomes.flatMap((outcome, index) => {
    const which = tokens.length > 1 ? `Token ${index + 1} of this link` : "The token in this link";
    return outcome.status === "rejected" ? `${which} was left out: ${outcome.reason.message}` : [];
  });
  const advice = "Copy the whole link, or make a new one.";
  if (lines.length > 0) notify("page", { error: new Error([...lines, advice].join("\n")) });
}
