// The bounded queue of captures for one agent, and their delivery in batches.
"use strict";

const { randomUUID } = require("node:crypto");
const { warnOnce } = require("./log.js");

/**
 * @typedef {object} Entry
 * @property {string} shard
 * @property {Record<string, any>} capture
 * @property {number} [heldUntil] A refusal waits for its error code until this monotonic time.
 * @property {boolean} [isTaken] Once taken for sending, the capture must not change.
 */

/**
 * The agent counts a batch once, however often it is sent under the same id.
 * @typedef {{id: string, captures: object[], isWritten?: boolean}} Batch
 */

const MAX_QUEUED = 10_000;
const MAX_BATCH = 500;
const LINGER_MS = 100;
const PROMPT_LINGER_MS = 10;
const RETRY_PAUSE_MS = 1000;
const PROMPT_RETRY_PAUSE_MS = 250;
const POST_TIMEOUT_MS = 5000;
const TRY_LATER = [408, 429, 502, 503, 504];

/**
 * @param {Entry[]} entries
 * @returns {Batch}
 */
const batchOf = (entries) => ({ id: randomUUID(), captures: entries.map((entry) => entry.capture) });

/** @param {Entry[]} entries */
function byShard(entries) {
  /** @type {Map<string, Entry[]>} */
  const shards = new Map();
  for (const entry of entries) {
    if (!shards.get(entry.shard)?.push(entry)) shards.set(entry.shard, [entry]);
  }
  return shards;
}

class Reporter {
  /** @type {Entry[]} */
  #queue = [];
  /** @type {Map<string, Batch>} For each shard, the batch that may or may not have been counted. */
  #unanswered = new Map();
  /** @type {string | undefined} While the agent is away, the shard on which it was last missed. */
  #missedShard;
  /** @type {Set<(hasFailed: boolean) => void>} Each `flush` in progress. */
  #watchers = new Set();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  #isSending = false;
  #lingerMs = LINGER_MS;
  #retryPauseMs = RETRY_PAUSE_MS;
  #submitted = 0;
  #sent = 0;
  #dropped = 0;

  /** @param {import("./link.js").Link} link */
  constructor(link) {
    this.link = link;
  }

  /** For pacing, which needs the agent to learn of each response soon. */
  sendPromptly() {
    this.#lingerMs = PROMPT_LINGER_MS;
    this.#retryPauseMs = PROMPT_RETRY_PAUSE_MS;
  }

  /**
   * Marks the agent as away, and looks for it in the background until it is back.
   * @param {string} shard
   */
  awaitAgent(shard) {
    this.link.markDown();
    this.#missedShard = shard;
    if (!this.#timer && !this.#isSending) this.#sendAfter(this.#lingerMs);
  }

  /** @param {Entry} entry */
  submit(entry) {
    this.#submitted++;
    this.#queue.push(entry);
    this.#trim();
    if (!this.#timer && !this.#isSending) this.#sendAfter(this.#lingerMs);
  }

  /**
   * @param {number} timeoutMs
   * @returns {Promise<boolean>}
   */
  async flush(timeoutMs) {
    const target = this.#submitted;
    if (this.#sent + this.#dropped >= target) return true;
    return new Promise((resolve) => {
      /** @param {boolean} hasFailed */
      const watcher = (hasFailed) => {
        if (!hasFailed && this.#sent + this.#dropped < target) return;
        clearTimeout(timer);
        this.#watchers.delete(watcher);
        resolve(!hasFailed);
      };
      const timer = setTimeout(watcher, timeoutMs, true);
      this.#watchers.add(watcher);
      if (!this.#isSending) void this.#send();
    });
  }

  stats() {
    return { sent: this.#sent, dropped: this.#dropped, queued: this.#submitted - this.#sent - this.#dropped };
  }

  /** The posts that would deliver all that is not known to have arrived. */
  leftovers() {
    const queued = [...byShard(this.#queue)].map(
      ([shard, entries]) => /** @type {const} */ ([shard, batchOf(entries)]),
    );
    return [...this.#unanswered, ...queued].map(([shard, { id, captures }]) => ({
      url: `${this.link.base}/v1/captures`,
      headers: this.link.headers(shard, id),
      body: JSON.stringify(captures),
    }));
  }

  #trim() {
    for (; this.#queue.length > MAX_QUEUED; this.#dropped++) {
      /** @type {Entry} */ (this.#queue.shift()).isTaken = true;
    }
  }

  /** @param {number} pauseMs */
  #sendAfter(pauseMs) {
    this.#timer = setTimeout(() => this.#send(), pauseMs).unref();
  }

  #countReady() {
    const now = performance.now();
    const end = this.#queue.findIndex((entry, at) => at === MAX_BATCH || (entry.heldUntil ?? 0) > now);
    return end < 0 ? this.#queue.length : end;
  }

  async #send() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#isSending = true;
    let isDelivered;
    do {
      isDelivered = await this.#deliver();
      for (const watcher of this.#watchers) watcher(!isDelivered);
    } while (isDelivered && this.#countReady() >= (this.#watchers.size > 0 || this.link.isDown ? 1 : MAX_BATCH));
    // Paced calls ask again only once the agent has heard of the calls that were made without it.
    if (isDelivered && this.#missedShard !== undefined && (await this.link.isHealthy(this.#missedShard))) {
      this.#missedShard = undefined;
      this.link.markUp();
    }
    this.#isSending = false;
    const isWell = isDelivered && !this.link.isDown;
    if (this.#queue.length > 0 || !isWell) this.#sendAfter(isWell ? this.#lingerMs : this.#retryPauseMs);
  }

  /** Sends each shard's unanswered batch, or else its next captures, and tells whether the agent answered them all. */
  async #deliver() {
    const ready = byShard(this.#queue.splice(0, this.#countReady()));
    for (const [shard, entries] of ready) {
      if (this.#unanswered.has(shard)) {
        this.#queue.unshift(...entries);
        ready.delete(shard);
      } else {
        for (const entry of entries) entry.isTaken = true;
        this.#unanswered.set(shard, batchOf(entries));
      }
    }
    const posts = [...this.#unanswered].map(async ([shard, batch]) => {
      const isAnswered = await this.#post(shard, batch);
      if (isAnswered || !batch.isWritten) this.#unanswered.delete(shard);
      if (!isAnswered && !batch.isWritten) this.#queue.unshift(...(ready.get(shard) ?? []));
      this.#trim();
      return isAnswered;
    });
    return (await Promise.all(posts)).every(Boolean);
  }

  /**
   * @param {string} shard
   * @param {Batch} batch
   */
  async #post(shard, batch) {
    const options = { timeoutMs: POST_TIMEOUT_MS, batch: batch.id, onWritten: () => void (batch.isWritten = true) };
    const answer = await this.link.ask("/v1/captures", shard, batch.captures, options).catch(() => undefined);
    if (!answer) {
      this.awaitAgent(shard);
      return false;
    }
    const { status, fields } = answer;
    if (status >= 300 && status !== 401 && status !== 403) {
      warnOnce(`the agent at ${this.link.address} answered captures with status ${status}`);
    }
    if (TRY_LATER.includes(status)) return false;
    const accepted = status < 300 ? batch.captures.length - (Number(fields.rejected) || 0) : 0;
    this.#sent += accepted;
    this.#dropped += batch.captures.length - accepted;
    if (accepted === 0) for (const watcher of this.#watchers) watcher(true);
    return true;
  }
}

module.exports = { Reporter };
