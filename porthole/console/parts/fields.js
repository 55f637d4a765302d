// The controls of forms. Most show one key of a draft, and write to it.
import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {Record<string, any>} Draft
 * @typedef {Record<string, unknown>} Attributes
 * @typedef {{ value: string, label?: string, group?: string }} Option
 */

/**
 * A control with its label. `id` must be the only one on the page.
 * @param {string} id
 * @param {{ label: string, hint?: string, aside?: string }} words `aside` stands beside the label.
 * @param {(attributes: Attributes) => Child} control
 */
export function field(id, { label, hint, aside }, control) {
  const top = h("div", { class: "label" }, h("label", { for: id }, label), aside && h("small", {}, aside));
  const described = control({ id, "aria-describedby": hint ? `${id}-hint` : undefined });
  return h("div", { class: "field", key: id }, top, described, hint && h("small", { id: `${id}-hint` }, hint));
}

/**
 * @param {Draft} draft
 * @param {string} key
 * @param {Attributes & { onInput?: () => void }} [attributes]
 * @param {"input" | "textarea"} [tag]
 */
export function text(draft, key, attributes = {}, tag = "input") {
  const onInput = (/** @type {any} */ event) => {
    draft[key] = event.target.value;
    attributes.onInput?.();
  };
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: false };
  return h(tag, { ...plain, ...attributes, value: draft[key] ?? "", onInput });
}

/**
 * @param {Draft} draft
 * @param {string} key
 * @param {Option[]} options
 * @param {Attributes & { onChange?: () => void }} [attributes]
 */
export function menu(draft, key, options, attributes = {}) {
  const change = (/** @type {string} */ value) => {
    draft[key] = value;
    attributes.onChange?.();
  };
  return select(draft[key] ?? "", options, change, attributes);
}

/**
 * A chosen value that is no longer among the options stays, and says so. Nothing else would show what is sent.
 * @param {string} value
 * @param {Option[]} options
 * @param {(value: string) => void} change
 * @param {Attributes} attributes
 */
export function select(value, options, change, attributes) {
  const isOffered = options.some((option) => option.value === value);
  /** @type {Option[]} */
  const all = isOffered ? options : [{ value, label: value === "" ? "Choose…" : `${value} (not offered)` }, ...options];
  const groups = [...Map.groupBy(all, (option) => option.group)].map(([group, members]) => {
    const listed = members.map((option) => h("option", { value: option.value }, option.label ?? option.value));
    return group ? h("optgroup", { label: group }, listed) : listed;
  });
  const onChange = (/** @type {any} */ event) => change(event.target.value);
  return h("select", { ...attributes, value, onChange }, groups);
}

/**
 * A checkbox or radio button with its label.
 * @param {Child} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} change
 * @param {Attributes} [attributes]
 */
export function choice(label, checked, change, attributes) {
  const onChange = (/** @type {any} */ event) => change(event.target.checked);
  const box = h("input", { type: "checkbox", ...attributes, checked, onChange });
  return h("label", { class: "choice" }, box, h("span", {}, label));
}

/**
 * Checkboxes for a list of values, which keeps the options' order.
 * @param {Draft} draft
 * @param {string} key
 * @param {Option[]} options
 * @param {Attributes} attributes
 */
export function choices(draft, key, options, attributes) {
  /** @type {string[]} */
  const chosen = Array.isArray(draft[key]) ? draft[key] : [];
  const gone = chosen.filter((value) => !options.some((option) => option.value === value));
  const all = [...options, ...gone.map((value) => ({ value, label: `${value} (not offered)` }))];
  const boxes = all.map(({ value, label }) => {
    const change = (/** @type {boolean} */ checked) => {
      draft[key] = all
        .map((option) => option.value)
        .filter((other) => (other === value ? checked : chosen.includes(other)));
    };
    return choice(label ?? value, chosen.includes(value), change);
  });
  return h("fieldset", attributes, boxes);
}
