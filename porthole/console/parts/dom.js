// Describes elements for Preact. A string only ever becomes a text node, with its invisible characters spelled out.
import { redraw } from "../state/store.js";
import { h as element } from "../vendor/preact.js";

/** @typedef {import("../vendor/preact.js").ComponentChildren} Child */

/** What a model reads and a person does not see. Line ends, tabs and an emoji's own selector are left alone. */
const INVISIBLE =
  /((?:(?![\t\n]|\r\n|(?<=\p{Extended_Pictographic})\uFE0F)[\p{Cc}\p{Cf}\p{Co}\p{Cs}\p{Zl}\p{Zp}\p{DI}\u2800])+)/u;
/** These can hold nothing but text. */
const TEXT_ONLY = ["option", "text", "title"];

/**
 * A listener may change the state as it likes, since the page is drawn again after it.
 * @param {string} tag
 * @param {Record<string, unknown>} [attributes]
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const entries = Object.entries(attributes).map(([name, value]) => {
    if (typeof value !== "function") return [name, value];
    const listener = (/** @type {Event} */ event) => {
      value(event);
      redraw();
    };
    return [name, listener];
  });
  /** @type {(child: Child) => Child} */
  const shown = (child) => {
    if (Array.isArray(child)) return child.map(shown);
    return typeof child === "string" && hasInvisible(child) ? spelledOut(child, TEXT_ONLY.includes(tag)) : child;
  };
  return element(tag, Object.fromEntries(entries), ...children.map(shown));
}

/** @param {string} text */
export function hasInvisible(text) {
  return INVISIBLE.test(text);
}

/**
 * @param {string} text
 * @param {boolean} isTextOnly
 */
function spelledOut(text, isTextOnly) {
  return text.split(INVISIBLE).map((part, index) => {
    if (index % 2 === 0) return part;
    const codes = [...part].map((one) => `U+${one.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`);
    if (isTextOnly) return `[${codes.join(" ")}]`;
    return element("mark", { class: "invisible", title: "Invisible characters" }, codes.join(" "));
  });
}

/**
 * Makes a change to the page. If that removes the element with the focus, the nearest heading that is left gets it.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const around = [];
  for (let element = document.activeElement; element; element = element.parentElement) around.push(element);
  change();
  if (around.every((element) => element.isConnected)) return;
  const headings = around.map((element) => element.isConnected && element.querySelector(":is(h1, h2, h3)[tabindex]"));
  headings.find((one) => one instanceof HTMLElement)?.focus({ preventScroll: true });
}
