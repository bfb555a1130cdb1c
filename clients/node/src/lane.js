// What one process knows of its own paced calls to one target, so that it can go on pacing while the agent is away.
"use strict";

/**
 * @typedef {object} Waiter
 * @property {number} number
 * @property {number} arrived
 * @property {number} notBefore A stopping agent says how long each of its waiters should still wait.
 */

const MAX_LANES = 10_000;
// The rate is the slower of that over all remembered grants and that over the latest few.
const MAX_GRANTS = 1000;
const LATEST_GRANTS = 16;
const GRANT_MEMORY_MS = 120_000;
// An agent that was alive and had not answered for this long was holding the call.
const HELD_AFTER_MS = 250;
// Between the calls that one Retry-After held, so that they do not leave together.
const RELEASE_GAP_MS = 50;

/** Times are monotonic milliseconds. */
class Lane {
  #joined = 0;
  /** @type {Set<Waiter>} In order of arrival. */
  #waiters = new Set();
  /** @type {number[]} The grants since the agent began to slow this lane, and the one before them. */
  #grants = [];
  /** @type {number | undefined} The gap that the latest grant asked for, if it slowed this lane. */
  #leastInterval;
  /** @type {number | undefined} The gap between calls in this outage, from the outage's first call on. */
  #interval;
  #nextTurn = -Infinity;
  #retryAt = -Infinity;

  /** @param {number} now */
  join(now) {
    const waiter = { number: this.#joined++, arrived: now, notBefore: -Infinity };
    this.#waiters.add(waiter);
    return waiter;
  }

  /** @param {Waiter} waiter */
  leave(waiter) {
    this.#waiters.delete(waiter);
  }

  /**
   * 0 for the first in line. It may count waiters that have left from the middle.
   * @param {Waiter} waiter
   */
  place(waiter) {
    return waiter.number - this.#first().number;
  }

  /**
   * @param {Waiter} waiter
   * @param {number} now
   * @param {number | undefined} leastInterval
   */
  granted(waiter, now, leastInterval) {
    if (leastInterval === undefined) this.#grants = [];
    else if (waiter.arrived - this.#lastGrant() > GRANT_MEMORY_MS) this.#grants = [waiter.arrived];
    this.#recordCall(now);
    this.#leastInterval = leastInterval;
    this.#interval = undefined;
  }

  /**
   * @param {Record<string, string>} headers
   * @param {number} now
   */
  refused(headers, now) {
    this.#retryAt = Math.max(this.#retryAt, now + retryAfterMs(headers));
  }

  /**
   * While the agent is away: 0 if the call may go now, else about how long it has to wait.
   * @param {Waiter} waiter
   * @param {number} now
   * @param {number} lastHeard
   */
  takeTurn(waiter, now, lastHeard) {
    if (this.#interval === undefined) this.#beginOutage(now, lastHeard);
    const gap = this.#interval || (waiter.arrived < this.#retryAt ? RELEASE_GAP_MS : 0);
    let wait = Math.max(waiter.notBefore, this.#retryAt) - now;
    if (gap) wait = Math.max(wait, Math.max(this.#nextTurn - now, 0) + this.place(waiter) * gap);
    if (wait > 0) return wait;
    // A waiter that wakes a little late does not slow those behind it.
    this.#nextTurn = Math.max(this.#nextTurn, now - gap / 2) + gap;
    if (this.#interval) this.#recordCall(now); // So that a second outage finds the same rate.
    this.leave(waiter);
    return 0;
  }

  #first() {
    return /** @type {Waiter} */ (this.#waiters.values().next().value);
  }

  #lastGrant() {
    return this.#grants.at(-1) ?? -Infinity;
  }

  /** @param {number} now */
  #recordCall(now) {
    const grants = this.#grants;
    grants.push(now);
    while (grants.length > MAX_GRANTS || (grants.length > 2 && grants[1] < now - GRANT_MEMORY_MS)) grants.shift();
  }

  /**
   * @param {number} now
   * @param {number} lastHeard
   */
  #beginOutage(now, lastHeard) {
    this.#interval = this.#grantedInterval(lastHeard);
    const due = this.#lastGrant() + this.#interval;
    // Every process learns of the outage at the same moment, so one that is overdue starts at a random point.
    this.#nextTurn = due > now ? due : now + Math.random() * this.#interval;
  }

  /**
   * The gap between this lane's grants when the agent was last heard, or 0 if it was not being slowed.
   * @param {number} lastHeard
   */
  #grantedInterval(lastHeard) {
    const [firstArrival, lastGrant, least] = [this.#first().arrived, this.#lastGrant(), this.#leastInterval];
    const heldFor = lastHeard - Math.max(firstArrival, lastGrant);
    if (least === undefined || firstArrival - lastGrant > Math.max(GRANT_MEMORY_MS, least)) {
      return heldFor >= HELD_AFTER_MS ? heldFor : 0;
    }
    const [end, gaps] = [lastGrant + Math.max(heldFor, 0), this.#grants.length - 1];
    const means = [gaps, Math.min(gaps, LATEST_GRANTS)].map((count) => (end - this.#grants[gaps - count]) / count);
    return Math.max(least, ...means);
  }
}

/**
 * 0 if the response names no wait.
 * @param {Record<string, string>} headers
 */
function retryAfterMs({ "retry-after-ms": milliseconds, "retry-after": value }) {
  const waits = [Number(milliseconds || NaN), Number(value || NaN) * 1000, Date.parse(value) - Date.now()];
  return waits.find(Number.isFinite) ?? 0;
}

/** @type {Map<string, Lane>} */
const lanes = new Map();

/** @param {string} target */
function laneFor(target) {
  const lane = lanes.get(target) ?? new Lane();
  lanes.set(target, lane);
  if (lanes.size > MAX_LANES) lanes.delete(/** @type {string} */ (lanes.keys().next().value));
  return lane;
}

module.exports = { Lane, laneFor };
