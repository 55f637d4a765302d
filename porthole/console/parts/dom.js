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
