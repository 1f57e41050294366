// The page of a dead-letter queue: reading it, and the steps of each action.
"use strict";

const firstMessages = 20;
const mostMessages = 500;
// The server counts the groups past its limit under this name, so no filter can select them.
const otherGroup = "(other)";
const arrivalKey = "thumper-read-on-arrival";
const downloadLifetime = 10 * 60 * 1000;

/** @param {Group} [group] all messages if it is missing */
function selection(group) {
  const filter = group && { group: { source: group.source, reason: group.reason, error: group.error } };
  return { ...encodedData(document.getElementById("failures"), "queue"), filter };
}

/**
 * @param {Group[]} groups
 * @param {boolean} selectable false while the queue is being read
 */
function showGroups(groups, selectable) {
  /** @param {Group} group */
  const controls = (group) => ([group.source, group.error].includes(otherGroup)
    ? element("p", { class: "meta" }, "These are many small groups, so they cannot be selected.")
    : buttons(button("Messages", () => showMessages(group, firstMessages)), button("Replay…", () => replay(group)),
      button("Download…", () => download(group)), button("Discard…", () => discard(group), "danger")));
  const place = document.getElementById("groups");
  const items = groups.map((group) => element("li", {}, groupView(group), selectable && controls(group)));
  if (place) fill(place, items.length > 0 && element("ul", { class: "panel" }, ...items));
}

async function readQueue() {
  const status = document.getElementById("reading");
  if (!status || jobRuns()) return;
  const job = new Job();
  /** @type {Group[]} */
  let groups = [];
  showGroups(groups, false);
  fill(status, job.progress, job.notices);
  status.focus({ preventScroll: true }); // the button that had the focus is gone
  const result = await job.run("inspect", { ...selection(), ignore_age: true }, {
    onGroups: (found) => showGroups((groups = found), false),
  });
  const { inspection } = result;
  groups = inspection?.groups ?? groups;
  const total = plural(groups.reduce((sum, group) => sum + group.count, 0), "message");
  let summary = `${total} in ${plural(groups.length, "group")}`;
  if (!inspection || result.partial) summary = groups.length > 0 ? `${summary}, from a part of the queue` : "The queue was not read";
  else if (groups.length === 0) summary = document.getElementById("shared") ? "No dead letters of yours" : "No dead letters";
  fill(status, element("div", { class: "summary" },
    element("h2", {}, summary, " ", element("span", { class: "meta" }, `at ${new Date().toISOString().slice(11, 19)} UTC`)),
    buttons(button("Read again", readQueue), ...(groups.length === 0 ? [] : [
      button("Replay all…", () => replay()), button("Download all…", () => download()),
      button("Discard all…", () => discard(), "danger")]))),
  ...problems(result), job.notices);
  showGroups(groups, true);
}

/**
 * Shows a job's progress in the dialog. notes are the problems and notices to show after it.
 * @param {string} title
 * @param {string} verb
 * @param {object} request
 * @param {JobOptions} [options]
 */
async function runInDialog(title, verb, request, options) {
  const job = new Job();
  showDialog(title, job.progress, job.notices);
  const result = await job.run(verb, request, options);
  return { ...result, notes: [...problems(result), job.notices] };
}

/**
 * @param {Group} group
 * @param {number} count
 */
async function showMessages(group, count) {
  const request = { ...selection(group), ignore_age: true, bodies: count, limit: count };
  const { inspection, stopped, notes } = await runInDialog("Reading the messages", "inspect", request);
  if (stopped) return dialog.close();
  const samples = inspection?.messages ?? [];
  const more = samples.length === count && count < group.count;
  showDialog(inspection ? `${more || inspection.messages_cut ? "The first " : ""}${plural(samples.length, "message")}` : "The messages were not read",
    groupView(group), ...notes, element("div", {}, ...samples.map(messageView)),
    buttons(closeButton(), more && count < mostMessages && button(`Show up to ${mostMessages}`, () => showMessages(group, mostMessages))));
  dialog.querySelector("details")?.toggleAttribute("open", true);
}

/**
 * @param {Blob} content
 * @param {string} name
 */
function saveFile(content, name) {
  const href = URL.createObjectURL(content);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), downloadLifetime);
}

/** @param {Group} [group] */
function download(group) {
  const request = selection(group);
  const { queue } = encodedData(document.getElementById("failures"), "queue");
  const start = async () => {
    /** @type {Blob[]} */
    const parts = []; // a browser can keep these on disk
    const { exported, partial, stopped, notes } = await runInDialog("Downloading", "export", request, {
      onLines: (lines) => parts.push(new Blob(lines)),
    });
    if (!exported) return showDialog(`${stopped ? "Stopped. " : ""}Nothing was downloaded`, ...notes, buttons(closeButton()));
    saveFile(new Blob(parts, { type: "application/x-ndjson" }), `${queue}${partial ? ".incomplete" : ""}.jsonl`);
    showDialog(`Downloaded ${plural(exported.exported, "message")}`, paragraph("Nothing was removed from the queue."),
      ...notes, buttons(closeButton()));
  };
  showDialog(group ? `Download ${plural(group.count, "message")}?` : "Download all messages?", group && groupView(group),
    paragraph("The file has one message on each line, with its headers and body. The messages stay in the queue."),
    buttons(button("Download", start, "primary"), closeButton("Cancel")));
}

/**
 * @typedef {object} ChangeSteps
 * @property {"replay" | "discard"} verb
 * @property {[string, string, string]} words as in Replay, Replaying, Replayed
 * @property {object} request
 * @property {JobOptions} [options]
 * @property {Child[]} advice is shown with the preview.
 */

/** @param {Result} result */
function changeView({ replayed, discarded }) {
  const groups = discarded?.groups.map((group) => element("li", {}, groupView(group)));
  return {
    outcome: replayed ?? discarded,
    amount: plural(replayed?.replayed ?? discarded?.discarded ?? 0, "message"),
    details: replayed ? replayView(replayed) : groups && element("ul", { class: "moves" }, ...groups),
  };
}

/**
 * Shows a dry run, and asks for a confirmation, which then covers only the messages of that dry run.
 * @param {ChangeSteps} steps
 */
async function preview(steps) {
  if (jobRuns()) return;
  const { verb, words: [command], request, options, advice } = steps;
  const result = await runInDialog("Making a preview", verb, { ...request, preview: true }, options);
  if (result.stopped) return dialog.close();
  const { outcome, amount, details } = changeView(result);
  const confirms = outcome?.preview;
  if (!confirms) {
    const gone = outcome && !details?.firstChild && paragraph("The queue no longer has these messages.");
    return showDialog(`No message can be ${verb}ed`, details, gone, ...result.notes, buttons(closeButton()));
  }
  const sentBefore = result.replayed?.left?.find(({ why }) => why === alreadySent)?.count ?? 0;
  const inCopy = options?.saved ? (result.replayed?.read ?? 0) - sentBefore : 0;
  showDialog(`${command} ${amount}?`, details, ...result.notes, ...advice,
    buttons(button(`${command} ${amount}`, () => confirmChange(steps, confirms, inCopy), verb === "discard" ? "primary danger" : "primary"),
      closeButton("Cancel")));
}

/**
 * @param {ChangeSteps} steps
 * @param {object} confirms
 * @param {number} inCopy is the number of messages that are only in the saved copy, for an undo.
 */
async function confirmChange({ verb, words: [, running, done], request, options }, confirms, inCopy) {
  const result = await runInDialog(running, verb, { ...request, yes: true, confirms }, options);
  const { outcome, amount, details } = changeView(result);
  const saved = result.discarded?.saved;
  const onlyInCopy = result.unknown ? 0 : inCopy - (result.replayed?.replayed ?? 0);
  let title = outcome ? `${done} ${amount}` : `No message was ${verb}ed`;
  if (result.unknown) title = "The result is not known";
  showDialog(`${result.stopped ? "Stopped. " : ""}${title}`, details, ...result.notes,
    result.unknown && paragraph("The job ends after its current batch. The recent actions on this page then show its result."),
    outcome && !outcome.broke_off && !outcome.from && paragraph(`The queue now holds ${plural(outcome.remaining, "message")}.`),
    onlyInCopy > 0 && warning(`Still only in the saved copy: ${plural(onlyInCopy, "message")}. ` +
      "You can download it from the recent actions on this page"),
    saved && paragraph("Thumper has saved a copy. You can also get it later, from the recent actions on this page."),
    element("p", { class: "buttons", "data-saved": saved ?? "" }, closeButton(),
      saved && element("button", { type: "button", "data-action": "download-saved" }, "Download the saved copy"),
      saved && element("button", { type: "button", "data-action": "undo" }, "Undo…")));
  groupsOutdated ||= Boolean(outcome || result.unknown);
}

let groupsOutdated = false;

dialog.addEventListener("close", () => {
  if (jobRuns() && !document.querySelector("#reading progress")) return dialog.showModal(); // a browser can force it shut
  if (groupsOutdated) readQueue();
  groupsOutdated = false;
});

/** @param {Group} [group] */
function replay(group) {
  return preview({
    verb: "replay", words: ["Replay", "Replaying", "Replayed"], request: selection(group),
    advice: [group?.error && element("p", { class: "error-text" }, group.error),
      paragraph("Consumers will get them again, so fix the cause first. Dead letters that arrive after this preview stay.")],
  });
}

/** @param {Group} [group] */
function discard(group) {
  return preview({
    verb: "discard", words: ["Discard", "Discarding", "Discarded"], request: selection(group),
    advice: [paragraph("Thumper first saves a copy, which you can download or replay later. Dead letters that arrive after this preview stay.")],
  });
}

/** @param {HTMLElement} pressed */
const savedID = (pressed) => pressed.closest("[data-saved]")?.getAttribute("data-saved") ?? "";

actions.read = readQueue;
actions["download-saved"] = async (pressed) =>
  saveFile(await fetchSaved(savedID(pressed)), `discarded-${savedID(pressed)}.jsonl`);
actions.undo = (pressed) => {
  if (jobRuns()) throw new Error("the queue is being read; wait for that to end, or stop it");
  const saved = savedID(pressed);
  const mayRestore = document.getElementById("failures")?.hasAttribute("data-may-restore");
  /** @param {string} [to] */
  const undo = (to) => preview({
    verb: "replay", words: ["Replay", "Replaying", "Replayed"], request: { ...selection(), to }, options: { saved },
    advice: [paragraph("The saved copy is kept. A second undo sends only the messages that the first did not. " +
      "If the discard was cut off, up to 500 of them may also still be in the queue.")],
  });
  showDialog("Where should the discarded messages go?",
    !mayRestore && paragraph("Only the owner of this queue, or the top-level token, can put them back into it."),
    buttons(mayRestore && button("Back into this queue…", () => undo(selection().queue), "primary"),
      button("To the queues where they failed…", () => undo()), closeButton("Cancel")));
};

/** @param {URL | Location} address */
function queueAt({ pathname, search }) {
  const query = new URLSearchParams(search);
  return JSON.stringify([pathname, ...["cluster", "vhost", "name"].map((key) => query.get(key))]);
}

/**
 * Makes the next page read its queue at once. Only a script of these pages can ask for that,
 * so a link preview, another site or a reload never causes a reading.
 * @param {URL} address
 */
function readOnArrival(address) {
  sessionStorage.setItem(arrivalKey, queueAt(address));
}

document.addEventListener("click", ({ target, ctrlKey, metaKey, shiftKey }) => {
  const link = target instanceof Element && target.closest("a[data-reads]");
  if (link instanceof HTMLAnchorElement && !ctrlKey && !metaKey && !shiftKey) readOnArrival(new URL(link.href));
});

const askedFor = sessionStorage.getItem(arrivalKey);
sessionStorage.removeItem(arrivalKey);
if (askedFor === queueAt(location)) readQueue();
