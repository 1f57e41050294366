// Runs one job on a dead-letter queue at a time, and lets the user stop it.
"use strict";

/**
 * @typedef {{source: string, reason: string, error: string}} GroupKey
 * @typedef {GroupKey & {count: number, oldest?: string, newest?: string}} Group
 * @typedef {{fix: string, command?: string}} Remedy
 * @typedef {{queue?: string, why?: string, count: number}} MessageCount
 * @typedef {{headers?: Record<string, unknown>, body?: string, body_base64?: string, message_id?: string}} Message
 * @typedef {{body_bytes: number, message: Message}} Sample
 *
 * @typedef {object} Outcome
 * @property {number} read
 * @property {number} remaining
 * @property {number} consumers
 * @property {string} [incomplete]
 * @property {{message_id: string, position: number, problem: string}[]} [bad_messages]
 * @property {number} [more_bad_messages]
 * @property {Remedy} [remedy]
 *
 * @typedef {Outcome & {dry_run: boolean, preview?: object, broke_off?: boolean, from?: string}} Change
 * @typedef {Change & {discarded: number, groups: Group[], saved?: string}} Discarded
 * @typedef {Change & {replayed: number, targets: MessageCount[] | null, left: MessageCount[] | null,
 *   risks?: (Remedy & {queue: string, cause: string})[], stopped?: string}} Replayed
 *
 * @typedef {object} Result
 * @property {Outcome & {matched: number, groups: Group[], messages?: Sample[], messages_cut?: boolean}} [inspection]
 * @property {Outcome & {exported: number}} [exported]
 * @property {Replayed} [replayed]
 * @property {Discarded} [discarded]
 * @property {boolean} [partial]
 * @property {boolean} [stopped]
 * @property {string} [error]
 * @property {boolean} [unknown] The job had started, and its result did not arrive.
 *
 * @typedef {{job?: string, progress?: {done: number, total: number}, notice?: string, groups?: Group[],
 *   result?: Result}} JobEvent
 *
 * @typedef {object} JobOptions
 * @property {string} [saved] The ID of a discard whose copy is replayed.
 * @property {(groups: Group[]) => void} [onGroups]
 * @property {(lines: string[]) => void} [onLines] Gets the lines of an export.
 */

const exportLinePrefix = '{"line":';

// page.js does not reload the page while this attribute is set.
const jobRuns = () => document.body.hasAttribute("data-busy");

addEventListener("beforeunload", (event) => jobRuns() && event.preventDefault());
dialog.addEventListener("cancel", (event) => jobRuns() && event.preventDefault());

/**
 * Yields the whole lines of an answer as they arrive.
 * @param {Response} reply
 */
async function* readLines(reply) {
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let partial = ""; reader;) {
    const { value } = await reader.read();
    if (value === undefined) return;
    const lines = value.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    yield lines;
  }
}

/**
 * @param {string} id
 * @param {AbortSignal} [signal]
 */
async function fetchSaved(id, signal) {
  return (await callAPI("GET", `dlq/discarded/${encodeURIComponent(id)}`, undefined, signal)).blob();
}

class Job {
  #id = "";
  #stopping = false;
  #request = new AbortController();
  #bar = element("progress", { "aria-label": "Progress" });
  #count = element("span", { class: "meta" }, "Starting…");

  /** Notices can matter after the job has ended, so they are not a part of progress. */
  notices = element("div", { class: "notices", role: "status" });
  progress = element("div", { class: "progress" }, this.#bar, this.#count, button("Stop", () => this.#stop()));

  async #stop() {
    if (this.#stopping) return;
    this.#stopping = true;
    fill(this.#count, "Stopping…");
    // Another replica does not know the job. Ending its request stops it too, but then no result arrives.
    if (!this.#id) return this.#request.abort();
    await callAPI("DELETE", `dlq/jobs/${this.#id}`).catch(() => this.#request.abort());
  }

  /**
   * Never throws: an error is in the result.
   * @param {string} verb
   * @param {object} request
   * @param {JobOptions} [options]
   * @returns {Promise<Result>}
   */
  async run(verb, request, options = {}) {
    const { signal } = this.#request;
    document.body.toggleAttribute("data-busy", true);
    dialog.setAttribute("closedby", "none");
    try {
      let body = request;
      if (options.saved) {
        const line = JSON.stringify({ ...request, from: `discarded-${options.saved}.jsonl` });
        body = new Blob([line, "\n", await fetchSaved(options.saved, signal)]);
      }
      for await (const lines of readLines(await callAPI("POST", `dlq/${verb}`, body, signal))) {
        const result = this.#handle(lines, options);
        if (result) return result;
      }
      throw new Error("the answer has no result");
    } catch (error) {
      if (signal.aborted) return { stopped: true, unknown: true };
      return this.#id ? { error: "the connection to Thumper was lost", unknown: true } : { error: errorText(error) };
    } finally {
      document.body.removeAttribute("data-busy");
      dialog.removeAttribute("closedby");
    }
  }

  /**
   * @param {string[]} lines
   * @param {JobOptions} options
   */
  #handle(lines, { onGroups, onLines }) {
    /** @param {string} line */
    const isExported = (line) => line.startsWith(exportLinePrefix);
    // A message is not parsed, so that the file has exactly what Thumper wrote.
    onLines?.(lines.filter(isExported).map((line) => `${line.slice(exportLinePrefix.length, -1)}\n`));
    for (const line of lines.filter((line) => !isExported(line))) {
      /** @type {JobEvent} */
      const { job, progress, notice, groups, result } = JSON.parse(line);
      if (job) this.#id = job;
      if (notice) this.notices.append(...explanation(notice));
      if (groups) onGroups?.(groups);
      if (progress && !this.#stopping) {
        Object.assign(this.#bar, { max: Math.max(progress.total, 1), value: progress.done });
        fill(this.#count, `${progress.done.toLocaleString("en")} of ${plural(progress.total, "message")}`);
      }
      if (result) return result;
    }
  }
}
