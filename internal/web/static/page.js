// Keeps the page fresh by fetching it again and changing only what differs, so
// that focus, scroll, open details and typed text stay. Every link and form
// also works without this file.
"use strict";

const period = 3000;
const hiddenPeriod = 30000;
const patience = 8000;
const typingPause = 200;

const page = document.getElementById("page");
const lost = document.getElementById("lost");
let lastAnswer = Date.now();
let timer;
let latest;

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  // Whether details are open is the reader's choice.
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

// Children are paired by ID, and those without one by kind and order.
function morphChildren(old, fresh) {
  const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = new Map();
  for (const node of old.childNodes) spare.set(keyOf(node), [...(spare.get(keyOf(node)) ?? []), node]);
  const wanted = [...fresh.childNodes].map((node) => {
    const twin = spare.get(keyOf(node))?.shift();
    if (twin) morph(twin, node);
    return twin ?? node;
  });
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  wanted.forEach((node, i) => {
    if (old.childNodes[i] !== node) old.insertBefore(node, old.childNodes[i] ?? null);
  });
}

function show(fresh) {
  const focused = document.activeElement;
  document.title = fresh.title;
  morphChildren(page, fresh.getElementById("page"));
  // A row that moves loses its focus on the way.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

function setLost(isLost) {
  if (isLost && lost.hidden) {
    lost.textContent = `Thumper is not answering. What you see is from ${new Date(lastAnswer).toLocaleString()}, and may no longer be true.`;
    document.title = "Not answering · Thumper";
  }
  lost.hidden = !isLost;
  page.classList.toggle("lost", isLost);
}

// refresh resolves to true if it showed a new page.
async function refresh() {
  clearTimeout(timer);
  latest?.abort();
  const request = (latest = new AbortController());
  const deadline = setTimeout(() => request.abort(), patience);
  try {
    // Not location.href: fetch refuses an address that holds a password.
    const reply = await fetch(location.origin + location.pathname + location.search, { signal: request.signal });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (request !== latest) return;
    // A proxy's error or login page is no answer.
    if (!fresh.querySelector("#page > #bar")) throw new Error("not Thumper's page");
    const files = (doc) => [...doc.querySelectorAll("head > link, head > script")].map((e) => e.outerHTML).join();
    if (files(fresh) !== files(document)) return location.reload();
    setLost(false);
    show(fresh);
    lastAnswer = Date.now();
    return true;
  } catch {
    if (request === latest) setLost(true);
  } finally {
    clearTimeout(deadline);
    if (request === latest) timer = setTimeout(refresh, document.hidden ? hiddenPeriod : period);
  }
}

function applyFilters(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== "")).toString();
  history.replaceState(null, "", location.origin + location.pathname + (query && `?${query}`));
  latest?.abort();
  latest = undefined;
  clearTimeout(timer);
  timer = setTimeout(refresh, typingPause);
}

// followAddress shows what the address now asks for, in the form too.
async function followAddress() {
  if (await refresh()) document.getElementById("filters")?.reset();
}

document.addEventListener("input", ({ target }) => target.form && applyFilters(target.form));
document.addEventListener("submit", (event) => {
  event.preventDefault();
  applyFilters(event.target);
});
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-stay]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const list = link.closest(".pager")?.closest("section");
  history.pushState(null, "", link.href);
  await followAddress();
  list?.scrollIntoView();
});
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.form && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("popstate", followAddress);
addEventListener("pageshow", ({ persisted }) => persisted && refresh());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.documentElement.classList.add("live");
timer = setTimeout(refresh, period);
