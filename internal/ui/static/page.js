// Keeps the page current by fetching it again and changing only what differs, so
// that focus, scroll, open details and typed text stay. Every link and filter
// also works without this file.
"use strict";

const refreshInterval = 3000;
const hiddenRefreshInterval = 30000;
const requestTimeout = 8000;
const typingDelay = 200;

const page = document.getElementById("page");
const offlineBanner = document.getElementById("offline");
// A page with data-no-refresh loads only when its filters change.
const refreshes = !page.hasAttribute("data-no-refresh");
let lastAnswer = Date.now();
let timer;
let currentRequest;

function patchNode(current, next) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
    return;
  }
  if (current.isEqualNode(next)) return;
  // The content of such an element belongs to the user and the other scripts, until the attribute's value changes.
  if (current.hasAttribute("data-keep") && current.dataset.keep === next.dataset.keep) return;
  // Keep a <details> element open or closed, as the user left it.
  for (const name of current.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (name !== "open" && current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  patchChildren(current, next);
}

// Children are paired by ID, and those without one by kind and order.
function patchChildren(current, next) {
  const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const unmatched = new Map();
  for (const node of current.childNodes) unmatched.set(keyOf(node), [...(unmatched.get(keyOf(node)) ?? []), node]);
  const wanted = [...next.childNodes].map((node) => {
    const match = unmatched.get(keyOf(node))?.shift();
    if (match) patchNode(match, node);
    return match ?? node;
  });
  for (const nodes of unmatched.values()) nodes.forEach((node) => node.remove());
  wanted.forEach((node, i) => {
    if (current.childNodes[i] !== node) current.insertBefore(node, current.childNodes[i] ?? null);
  });
}

// What is above the filters changes with them. The anchor stays at its place on the screen when the next page shows.
let anchor;

function show(next) {
  const focused = document.activeElement;
  const top = anchor?.getBoundingClientRect().top;
  document.title = next.title;
  patchChildren(page, next.getElementById("page"));
  // A row that moves loses the focus.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  if (anchor?.isConnected) {
    const y = scrollY + anchor.getBoundingClientRect().top - top;
    page.style.minHeight = `${Math.max(y, 0) + innerHeight}px`; // a shorter page could not scroll that far
    scrollTo(scrollX, y);
  }
  anchor = undefined;
}

function setOffline(offline) {
  if (offline && offlineBanner.hidden) {
    const time = new Date(lastAnswer).toLocaleString();
    offlineBanner.textContent = `Thumper is not answering. This page is from ${time}, and may be out of date.`;
    document.title = "Not answering · Thumper";
  }
  offlineBanner.hidden = !offline;
  page.classList.toggle("offline", offline);
}

// refresh resolves to true if it showed a new page.
async function refresh() {
  clearTimeout(timer);
  currentRequest?.abort();
  const request = (currentRequest = new AbortController());
  const deadline = setTimeout(() => request.abort(), requestTimeout);
  try {
    // Not location.href: fetch rejects a URL that contains a password.
    const reply = await fetch(location.origin + location.pathname + location.search, { signal: request.signal });
    const next = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (request !== currentRequest) return;
    // A proxy's error or login page does not count as an answer.
    if (!next.querySelector("#page > #navbar")) throw new Error("not Thumper's page");
    const staticFiles = (doc) =>
      [...doc.querySelectorAll("head > link, head > script")].map((e) => e.outerHTML).join();
    const inUse = document.querySelector("[data-busy], dialog[open], #add-silence[open]");
    if (staticFiles(next) !== staticFiles(document) && !inUse) return location.reload();
    setOffline(false);
    // An error page must not take the progress and the Stop button away from a running job.
    if (!document.querySelector("[data-busy]") || next.querySelector("[data-keep]")) show(next);
    lastAnswer = Date.now();
    return true;
  } catch {
    if (request === currentRequest) setOffline(true);
  } finally {
    clearTimeout(deadline);
    const delay = document.hidden ? hiddenRefreshInterval : refreshInterval;
    // It also tries again until it has an answer.
    if (request === currentRequest && (refreshes || !offlineBanner.hidden)) timer = setTimeout(refresh, delay);
  }
}

// The address holds the filters. The form follows it, and a field changes only its own parameter.
function applyFilter(field) {
  const query = new URLSearchParams(location.search);
  for (const key of ["offset", "before"]) query.delete(key);
  if (field.value === "") query.delete(field.name);
  else query.set(field.name, field.value);
  history.replaceState(null, "", location.origin + location.pathname + (`${query}` && `?${query}`));
  anchor = field.form;
  currentRequest?.abort();
  currentRequest = undefined;
  clearTimeout(timer);
  timer = setTimeout(refresh, typingDelay);
}

function fillFilters() {
  const query = new URLSearchParams(location.search);
  for (const field of document.querySelectorAll("#filters :is(select, #search)")) {
    const value = query.get(field.name) ?? "";
    if (field.value !== value) field.value = value;
  }
}

async function loadFromAddress() {
  fillFilters();
  if (await refresh()) fillFilters(); // a menu may have got a new option
}

document.addEventListener("input", ({ target }) => target.form?.matches("#filters") && applyFilter(target));
document.addEventListener("submit", (event) => {
  if (!event.target.matches("#filters")) return;
  event.preventDefault();
  refresh();
});
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const list = link.closest(".pager")?.closest("section");
  anchor = list ? undefined : link.closest("nav, form");
  history.pushState(null, "", link.href);
  await loadFromAddress();
  list?.scrollIntoView();
});
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.form && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("popstate", loadFromAddress);
document.documentElement.classList.add("has-script");
if (refreshes) {
  addEventListener("pageshow", ({ persisted }) => persisted && refresh());
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  timer = setTimeout(refresh, refreshInterval);
}
