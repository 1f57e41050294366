// Turns the groups, messages and results of dead-letter jobs into elements.
"use strict";

const maxShownValue = 2000;
const maxShownHeaders = 100;
const hexDumpWidth = 8;

/**
 * The server's texts are also the command's. These parts name flags, which the page does not have.
 * @type {[RegExp, string][]}
 */
const flagPhrases = [
  [/^Or pass --.*$/gm, ""],
  [/, or [^,.\n]* with --[a-z-]+( and --[a-z-]+)?/g, ""],
  [/Copies for replay --from are in/g, "Copies are on Thumper's server, in"],
];

const useCommand = "The command thumper dlq replay can send them to another queue.";

/**
 * What to do about the messages that a replay leaves, by the server's reason.
 * @type {Record<string, string>}
 */
const leftAdvice = {
  "unknown origin": useCommand,
  "the queue is gone, or belongs to another owner": useCommand,
  "the queue is exclusive to another connection": useCommand,
  "it failed in this queue": useCommand,
  "the queue is gone": "Declare it, and replay again.",
  "replayed too often": "Discard them, or raise the limit in the command thumper dlq replay.",
  "too many queues for one replay": "Replay again.",
  "the queue's settings are not known yet": "Replay again.",
  "the queue is full": "Replay again when it has room.",
  "the queue refused it": "Replay again when it has room.",
  "the queue refused it, and dead-lettered the copy": "Replay again when it has room.",
  "no write permission on the queue": "Ask whoever runs Thumper to grant it to the tools login.",
};

const alreadySent = "sent by an earlier run";

// The user did not ask to move these.
const notSelected = ["not picked by the filters", "of another owner, or of unknown origin", "not in the preview"];

/** @param {string} text */
const paragraph = (text) => element("p", {}, text);

/**
 * Shows a text of the server. An indented line in it is a command.
 * @param {string} text
 */
function explanation(text) {
  const lines = flagPhrases.reduce((rest, [phrase, instead]) => rest.replace(phrase, instead), text).split("\n");
  return lines.filter(Boolean).map((line) =>
    (line.startsWith("  ") ? element("pre", {}, line.trim()) : paragraph(sentence(line))));
}

/** @param {Remedy} remedy */
const remedyText = ({ fix, command }) => (command ? `${fix}:\n  ${command}` : fix);

/** @param {string} text */
const warning = (text) => element("div", { class: "problem" }, ...explanation(text));

/**
 * Says what went wrong in a job, if anything did.
 * @param {Result} result
 */
function problems(result) {
  const { replayed } = result;
  const outcome = result.inspection ?? result.exported ?? replayed ?? result.discarded;
  return [
    !result.stopped && result.error,
    replayed?.stopped && `The replay stopped early, because ${replayed.stopped}. Fix the consumer first`,
    ...(replayed?.risks ?? []).map((risk) => `The queue ${risk.queue} could drop messages: ${risk.cause}\n${remedyText(risk)}`),
    outcome?.incomplete && `Incomplete: ${outcome.incomplete}`,
    outcome?.bad_messages?.map((m) => `Message ${m.message_id || `number ${m.position}`} ${m.problem}`).join("\n"),
    outcome?.more_bad_messages && `There are ${outcome.more_bad_messages} more like these`,
    outcome?.remedy && remedyText(outcome.remedy),
    outcome?.consumers && `The queue has ${plural(outcome.consumers, "consumer")}, whose messages could not be read`,
  ].flatMap((text) => (text ? warning(text) : []));
}

/** @param {string} time */
const shownTime = (time) => `${new Date(time).toISOString().slice(0, 16).replace("T", " ")} UTC`;

/** @param {Group} group */
function groupView({ count, source, reason, error, oldest, newest }) {
  const times = [...new Set([oldest, newest].flatMap((time) => (time ? shownTime(time) : [])))];
  return element("div", { class: "failure-group" },
    element("b", { class: "count" }, count.toLocaleString("en")),
    element("div", {},
      element("p", {}, element("span", { class: "name" }, source), " ", element("span", { class: "tag" }, reason)),
      error ? element("p", { class: "error-text" }, error) : element("p", { class: "meta" }, "No error text"),
      times.length > 0 && element("p", { class: "meta" }, times.join(" to "))));
}

/** @param {Replayed} replayed */
function replayView({ dry_run: dryRun, targets, left, from }) {
  /** @param {MessageCount} stayed */
  const leftItem = ({ count, queue, why = "" }) => element("li", {},
    element("b", {}, plural(count, "message")), queue && ` for ${queue}`,
    ` ${dryRun ? "will" : "did"} not move: ${why}. ${from ? "" : leftAdvice[why] ?? ""}`);
  return element("ul", { class: "moves" },
    ...(targets ?? []).map(({ count, queue }) => element("li", {},
      element("b", {}, plural(count, "message")), dryRun ? " will go to " : " went to ", element("b", {}, queue))),
    ...(left ?? []).filter(({ why = "" }) => (from && dryRun) || !notSelected.includes(why)).map(leftItem));
}

/**
 * Removes the AMQP types that an export writes around header values, as in {"int32": 3}.
 * @param {unknown} value
 * @returns {unknown}
 */
function plainValue(value) {
  if (Array.isArray(value)) return value.map(plainValue);
  if (value === null || typeof value !== "object") return value;
  const [[type, inner]] = Object.entries(value);
  if (type === "table") return Object.fromEntries(Object.entries(inner).map(([name, v]) => [name, plainValue(v)]));
  if (type === "timestamp") return new Date(inner * 1000).toJSON() ?? inner;
  return type === "bytes" || type === "base64" ? `base64:${inner}` : inner;
}

/**
 * @param {string} title
 * @param {[string, unknown][]} fields
 */
function fieldsView(title, fields) {
  const rows = fields.slice(0, maxShownHeaders).flatMap(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    const cut = text.length > maxShownValue && element("span", { class: "meta" }, " … A download has the rest.");
    return [element("dt", {}, name), element("dd", {}, text.slice(0, maxShownValue), cut)];
  });
  const more = fields.length - maxShownHeaders;
  return fields.length > 0 && element("div", {}, element("h3", {}, title), element("dl", {}, ...rows),
    more > 0 && element("p", { class: "meta" }, `A download has ${more} more.`));
}

/** @param {string} bytes one character for each byte */
function hexDump(bytes) {
  const lines = [];
  for (let start = 0; start < bytes.length; start += hexDumpWidth) {
    const part = bytes.slice(start, start + hexDumpWidth);
    const hex = [...part].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");
    lines.push(`${hex.padEnd(3 * hexDumpWidth)} ${part.replace(/[^ -~]/g, ".")}`);
  }
  return lines.join("\n");
}

/**
 * @param {Sample} sample
 * @param {number} index
 */
function messageView({ body_bytes: size, message }, index) {
  const { headers = {}, body = "", body_base64: base64, ...properties } = message;
  const binary = base64 && atob(base64);
  const shownBytes = binary ? binary.length : new TextEncoder().encode(body).length;
  return element("details", { class: "message" },
    element("summary", {}, element("span", { class: "name" }, message.message_id || `Message ${index + 1}, without ID`),
      " ", element("span", { class: "meta" }, plural(size, "byte"))),
    element("h3", {}, binary ? "Body (binary)" : "Body"),
    size > 0 ? element("pre", { tabindex: "0" }, binary ? hexDump(binary) : body) : paragraph("It is empty."),
    shownBytes < size && element("p", { class: "meta" }, `These are the first ${plural(shownBytes, "byte")}. A download has all.`),
    fieldsView("Properties", Object.entries(properties)),
    fieldsView("Headers", Object.entries(headers).map(([name, value]) => [name, plainValue(value)])));
}
