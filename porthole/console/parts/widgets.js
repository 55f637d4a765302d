// The parts that screens share: notices, buttons, tables, and the states of what takes time.
import { Unanswered } from "../state/api.js";
import { attempt, isBusy, noticeFor } from "../state/notices.js";
import { reload } from "../state/resources.js";
import { state } from "../state/store.js";
import { h } from "./dom.js";

/** @import { Notice } from "../state/notices.js" */
/** @import { Resource } from "../state/resources.js" */
/** @import { Child } from "./dom.js" */

/**
 * A heading that can be given the focus.
 * @param {"h1" | "h2" | "h3"} level
 * @param {string} text
 * @param {string} [id]
 */
export function heading(level, text, id) {
  return h(level, { tabindex: "-1", id }, text);
}

/**
 * @param {string} text
 * @param {string} [tone] The name of a class.
 */
export function badge(text, tone = "plain") {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string} title
 * @param {...Child} more
 */
export function empty(title, ...more) {
  return h("div", { class: "empty" }, h("strong", {}, title), ...more);
}

/**
 * A command line, which wraps only between its options.
 * @param {string} command
 */
export function shell(command) {
  return h("pre", { class: "command" }, ...command.split(/(?<= )(?=--)/).map((part) => h("span", {}, part)));
}

/** @param {...Child} content */
export function warning(...content) {
  return h("div", { class: "notice warn", role: "status" }, ...content);
}

/**
 * @param {any} error An `Error`, which may have a `requestId`.
 * @param {...Child} more
 */
export function failure(error, ...more) {
  const reference = error.requestId && h("small", {}, "Request id: ", h("code", {}, error.requestId));
  return h(
    "div",
    { class: "notice bad", role: "alert" },
    h("span", { class: "prose" }, error.message),
    more,
    reference,
  );
}

/** @param {string} place */
export function noticeAt(place) {
  const notice = noticeFor(place);
  if (notice?.success) return h("div", { class: "notice good", role: "status" }, notice.success());
  return notice && failure(notice.error);
}

/**
 * The attributes of a button or a form that does `work`, whose notice is shown at `place`. It keeps the focus meanwhile,
 * which a disabled one would lose.
 * @param {"onClick" | "onSubmit"} event
 * @param {string} place
 * @param {(event: any) => Promise<Notice | void>} work
 * @param {string} [change] What the work changes on the server, in words.
 */
export function doing(event, place, work, change) {
  const listener = (/** @type {Event} */ happened) => {
    happened.preventDefault();
    attempt(place, () => work(happened), change);
  };
  return { [event]: listener, "aria-busy": isBusy(place) || undefined };
}

/**
 * A button that submits no form.
 * @param {Child} label
 * @param {Record<string, unknown>} attributes
 */
export function smallButton(label, attributes) {
  return h("button", { type: "button", class: "small", ...attributes }, label);
}

/**
 * Text that is meant to be taken elsewhere, with a button that copies it.
 * @param {string} name
 * @param {string} text
 */
export function listing(name, text) {
  const place = `copy ${name}`;
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    const since = Date.now();
    return { success: () => "Copied.", holds: () => Date.now() - since < 2000 };
  };
  // A browser offers the clipboard only over https and on localhost.
  const button =
    navigator.clipboard && smallButton("Copy", { "aria-label": `Copy: ${name}`, ...doing("onClick", place, copy) });
  const top = h(
    "div",
    { class: "toolbar" },
    h("h3", {}, name),
    h("div", { class: "actions" }, noticeAt(place), button),
  );
  return h("section", { class: "listing", "aria-label": name }, top, h("pre", { tabindex: "0" }, text));
}

/**
 * A table that scrolls by itself, also by keyboard.
 * @param {string} name
 * @param {Child[]} headers
 * @param {Child[]} rows
 */
export function table(name, headers, rows) {
  const whole = h("table", {}, h("thead", {}, h("tr", {}, headers)), h("tbody", {}, rows));
  return h("div", { class: "scroll", role: "region", "aria-label": name, tabindex: "0" }, whole);
}

/** @param {string} [text] */
export function waiting(text = "Loading…") {
  return h("p", { class: "loading", role: "status" }, text);
}

/**
 * Shows a resource's value, or its failure and a way to try again.
 * @template T
 * @param {Resource<T>} resource
 * @param {(value: T) => Child} show
 */
export function loaded(resource, show) {
  if (resource.value !== undefined) return show(resource.value);
  if (!resource.error || (resource.error instanceof Unanswered && state.lostSince)) return waiting();
  return failure(resource.error, smallButton("Try again", { onClick: () => reload(resource) }));
}

/**
 * The button that adds a page to a list.
 * @param {Resource<{ items: unknown[], hasMore: boolean }>} list
 * @param {{ pages: number }} wanted
 * @param {string} selector Finds the list's element.
 */
export function showMore(list, wanted, selector) {
  const more = async () => {
    const first = (list.value?.items.length ?? 0) + 1;
    wanted.pages += 1;
    await reload(list);
    state.focus = `${selector} > li:nth-child(${first}) :is(a, button)`;
  };
  return list.value?.hasMore && h("button", doing("onClick", selector, more), "Show more");
}
