// Holds a paced call for as long as the agent says, or the call's lane while the agent is away.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { ANSWER_TIMEOUT_MS } = require("./link.js");
const { hookFailed, warnOnce } = require("./log.js");

/** @typedef {import("./call.js").Call} Call */

const MAX_WAIT_PER_ASK_MS = 60_000;
const MIN_PAUSE_MS = 50;
const FLUSH_WAIT_MS = 50;
// A queue and a hung agent are equally silent, so after this long a silence the agent must answer a health check.
const SILENCE_MS = 500;
// How often a call that waits without the agent looks whether it is back.
const POLL_MS = 200;
// Between two calls that ask again when the agent is back.
const RETURN_GAP_MS = 3;
const MAX_RETURN_DELAY_MS = 1000;

/**
 * Never rejects. It ends early if the caller aborts, so that the HTTP library can report that in its own way.
 * @param {Call} call
 * @param {AbortSignal | undefined} signal
 */
async function pace(call, signal) {
  if (!call.lane) return;
  const wait = new Wait(call, call.lane, signal);
  try {
    await wait.run(call.estimate);
  } catch (error) {
    if (!signal?.aborted) hookFailed(error);
  }
  call.lane.leave(wait.waiter);
  call.started = performance.now();
}

/** @param {unknown} value */
const amount = (value) => (typeof value === "number" && value >= 0 ? value : undefined);

class Wait {
  #call;
  #lane;
  #link;
  #signal;
  #deadline;
  #mayGiveUpEarly;
  /** @type {Record<string, number>} */
  #tokens = {};

  /**
   * @param {Call} call
   * @param {import("./lane.js").Lane} lane
   * @param {AbortSignal | undefined} signal
   */
  constructor(call, lane, signal) {
    this.#call = call;
    this.#lane = lane;
    this.#link = call.reporter.link;
    this.#signal = signal;
    this.waiter = lane.join(performance.now());
    this.#deadline = this.waiter.arrived + call.maxWaitMs;
    // Going ahead early would take the room that is kept for others, which only the highest priority may do.
    this.#mayGiveUpEarly = call.options.priority === "high";
  }

  /** @param {Record<string, number>} tokens */
  async run(tokens) {
    this.#tokens = tokens;
    // The answer should reflect every response that this process has seen.
    if (!this.#link.isDown) await this.#call.reporter.flush(FLUSH_WAIT_MS);
    for (let mayGo = false; !mayGo && !this.#signal?.aborted;) {
      mayGo = await (this.#link.isDown ? this.#waitAlone() : this.#waitAtAgent());
    }
  }

  /** Asks once, and tells whether the call may go. */
  async #waitAtAgent() {
    const askEnds = Math.min(this.#deadline, performance.now() + MAX_WAIT_PER_ASK_MS);
    /** @type {import("./link.js").Answer} */
    const { status, fields } = await this.#ask(askEnds).catch(() => ({ status: 503, fields: {} }));
    if (this.#signal?.aborted) return true;
    const [now, retryAfter] = [performance.now(), amount(fields.retry_after)];
    if (status === 200 && typeof fields.reservation === "string") {
      this.#call.fields.reservation = fields.reservation;
      this.#lane.granted(this.waiter, now, amount(fields.fallback_interval_ms));
    } else if (status === 422 && Object.keys(this.#tokens).length > 0) {
      // The estimate may be too high, and the provider is the judge. The other buckets still apply.
      this.#tokens = {};
      return false;
    } else if (status === 429 && retryAfter !== undefined) {
      if (this.#isOutOfTime(retryAfter * 1000)) return true;
      // A call that was held for the whole ask goes on at once, and so keeps its place.
      await this.#sleep(Math.min(Math.max(retryAfter * 1000, MIN_PAUSE_MS), askEnds - now));
      return this.#isOutOfTime(0);
    } else if (status >= 500) {
      if (retryAfter !== undefined) this.waiter.notBefore = now + retryAfter * 1000;
      this.#call.reporter.awaitAgent(this.#call.shard);
      return this.#waitAlone();
    }
    return true;
  }

  /** Waits for the call's turn in its lane (true), or for the agent to come back (false). */
  async #waitAlone() {
    for (;;) {
      const now = performance.now();
      let wait;
      if (this.#link.isDown) {
        wait = this.#lane.takeTurn(this.waiter, now, this.#link.lastHeard);
        if (wait === 0 || this.#isOutOfTime(wait)) return true;
      } else {
        // By then every waiter has seen that the agent is back, so they ask in order of arrival.
        const delay = POLL_MS + Math.min(this.#lane.place(this.waiter) * RETURN_GAP_MS, MAX_RETURN_DELAY_MS);
        wait = this.#link.returnedAt + delay - now;
        if (wait <= 0) return false;
        if (this.#isOutOfTime(0)) return true;
      }
      await this.#sleep(Math.min(wait, POLL_MS, this.#deadline - now));
    }
  }

  /** @param {number} delayMs */
  #sleep(delayMs) {
    return sleep(Math.max(Math.ceil(delayMs), 1), undefined, { signal: this.#signal });
  }

  /** @param {number} expectedWaitMs */
  #isOutOfTime(expectedWaitMs) {
    const isOut = performance.now() + (this.#mayGiveUpEarly ? expectedWaitMs : 0) >= this.#deadline - 1;
    if (isOut) warnOnce("a call found no room within maxWaitMs, and went ahead");
    return isOut;
  }

  /** @param {number} askEnds */
  async #ask(askEnds) {
    const [call, link, now] = [this.#call, this.#link, performance.now()];
    const waitMs = Math.floor(Math.max(askEnds - now, 0));
    const question = {
      ...call.fields,
      ...this.#tokens,
      max_wait_ms: waitMs,
      waited_ms: Math.floor(now - this.waiter.arrived),
      hold: askEnds < this.#deadline || !this.#mayGiveUpEarly,
      headers: call.knownAccount(),
    };
    // Hanging up frees the place in the agent's queue.
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    // This timer is also what keeps the process alive while the call waits.
    const watchdog = setInterval(async () => {
      const isCheckDue = performance.now() - Math.max(link.lastHeard, link.lastChecked) >= SILENCE_MS;
      if (link.isDown || (isCheckDue && !(await link.isHealthy(call.shard)))) hangUp();
    }, SILENCE_MS);
    try {
      this.#signal?.addEventListener("abort", hangUp);
      const options = { timeoutMs: waitMs + ANSWER_TIMEOUT_MS, signal: connection.signal };
      return await link.ask("/v1/acquire", call.shard, question, options);
    } finally {
      clearInterval(watchdog);
      this.#signal?.removeEventListener("abort", hangUp);
    }
  }
}

module.exports = { pace };
