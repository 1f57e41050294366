// What the scripts for actions share: building elements, calling the API, the dialog, and the buttons.
"use strict";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Escapes control and text direction characters, so that no text can hide or reorder what is around it.
 * @param {string} text
 */
function printable(text) {
  return text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * Replaces an element's content. A string always becomes text.
 * @param {Element} parent
 * @param {...Child} children
 */
function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" ? document.createTextNode(printable(child)) : child;
  }));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...Child} children
 */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  fill(made, ...children);
  return made;
}

/**
 * @param {string} label
 * @param {() => unknown} act
 * @param {string} [kind] a class, such as "primary"
 */
function button(label, act, kind = "") {
  const made = element("button", { type: "button", class: kind }, label);
  // The second click of a double click can land on a button that the first one has just shown.
  made.addEventListener("click", (event) => event.detail > 1 || act());
  return made;
}

/** @param {...Child} children */
const buttons = (...children) => element("p", { class: "buttons" }, ...children);

/**
 * @param {number} count
 * @param {string} noun
 */
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Makes a sentence of a part of one, such as an error.
 * @param {string} text
 */
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.:]$/.test(text) ? "" : ".");

/** @param {unknown} error */
const errorText = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Reads a URL-encoded data attribute of an element or of its nearest ancestor that has it.
 * @param {Element | null} from
 * @param {string} name
 */
function encodedData(from, name) {
  return Object.fromEntries(new URLSearchParams(from?.closest(`[data-${name}]`)?.getAttribute(`data-${name}`) ?? ""));
}

/**
 * The result has no user name and password, which fetch would reject.
 * @param {string} relative
 */
const pageURL = (relative) => new URL(relative, location.origin + location.pathname);

/**
 * Throws an error with the API's message unless the call succeeds.
 * @param {string} method
 * @param {string} path
 * @param {object} [body] sent as JSON, unless it is a Blob
 * @param {AbortSignal} [signal]
 */
async function callAPI(method, path, body, signal) {
  const request = { method, signal, body: body instanceof Blob ? body : JSON.stringify(body) };
  const reply = await fetch(pageURL(`api/v1/${path}`), request).catch(() => {
    throw new Error("Thumper is not answering");
  });
  if (reply.ok && !reply.redirected) return reply;
  /** @type {{error?: string}} */
  const { error } = await reply.json().catch(() => ({}));
  if (reply.status === 401 && error && path !== "session" && !path.startsWith("dlq/jobs/")) {
    const next = location.pathname.split("/").pop() + location.search;
    // The caller first ends its job, or leaving the page would ask for a confirmation.
    setTimeout(() => location.assign(pageURL(`sign-in?${new URLSearchParams({ next })}`)));
  }
  throw new Error(error ?? `a proxy has answered in place of Thumper, with status ${reply.status}`);
}

// The dialog is outside of the part of the page that refreshes.
const dialog = document.body.appendChild(element("dialog", { class: "panel", "aria-labelledby": "dialog-title" }));
dialog.addEventListener("close", () => dialog.open || dialog.replaceChildren());

/**
 * The focus goes to the title, so that a key that is pressed twice confirms nothing.
 * @param {string} title
 * @param {...Child} children
 */
function showDialog(title, ...children) {
  const heading = element("h2", { id: "dialog-title", tabindex: "-1" }, title);
  fill(dialog, heading, ...children);
  if (!dialog.open) dialog.showModal();
  heading.focus();
}

/** @param {string} [label] */
const closeButton = (label = "Close") => button(label, () => dialog.close());

/**
 * What the buttons in the templates do, by their data-action.
 * @type {Record<string, (pressed: HTMLElement) => unknown>}
 */
const actions = {};

/** @type {WeakSet<Element>} */
const waiting = new WeakSet();

/**
 * Does nothing while the last use of the same button or form has not ended.
 * @param {Element} control
 * @param {() => unknown} act
 * @param {(text: string) => void} showError
 */
async function actOnce(control, act, showError) {
  if (waiting.has(control)) return;
  waiting.add(control);
  try {
    await act();
  } catch (error) {
    showError(sentence(errorText(error)));
  } finally {
    waiting.delete(control);
  }
}

document.addEventListener("click", ({ target, detail }) => {
  const pressed = target instanceof Element && target.closest("[data-action]");
  if (!(pressed instanceof HTMLElement) || detail > 1) return;
  actOnce(pressed, () => actions[pressed.dataset.action ?? ""](pressed),
    (text) => showDialog("That did not work", element("p", { class: "failure" }, text), buttons(closeButton())));
});
