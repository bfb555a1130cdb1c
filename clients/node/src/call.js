// One attempt, from its request to the end of its response's body, whichever library makes it.
"use strict";

const { hash } = require("node:crypto");
const { currentOptions } = require("./context.js");
const { showsALimit } = require("./hosts.js");
const { laneFor } = require("./lane.js");
const { hookFailed } = require("./log.js");
const { memoized } = require("./memo.js");
const prompts = require("./prompt.js");
const redact = require("./redact.js");
const { safeBody } = require("./refusal.js");
const { headers: RULES } = require("./rules.json");
const { keepEnds, usage } = require("./usage.js");

/**
 * @typedef {object} Request
 * @property {(name: string) => unknown} header Takes a name in lower case.
 * @property {unknown} body
 */

const ERROR_BODY_WAIT_MS = 250;
const ORIGIN = /^\s*https?:\/\/[^/?#]+/i;
// AWS rejects a request five minutes after it was signed.
const MAX_SIGNED_WAIT_MS = 240_000;
// Anything shorter is a placeholder, and would match innocent values.
const MIN_SECRET_LENGTH = 8;
const MAX_CREDENTIALS = 10_000;

/** @type {Map<string, Record<string, string>>} The account headers last seen with each credential, under its hash. */
const accounts = new Map();

const hostOf = memoized((origin) => (URL.canParse(origin) ? new URL(origin).host : ""));

// Leaves only RFC 3986's unreserved characters as they are, so that every sender spells a shard alike.
const percentEncoded = memoized((name) =>
  encodeURIComponent(name).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`),
);

/**
 * Nothing if the call is surely not watched. Else `prepare` it once its body is known.
 * @param {import("./context.js").Choice | undefined} watch
 * @param {string} method
 * @param {string} url
 * @param {() => Request} describe Runs only if the call is watched, which may not be known until its reply.
 */
function begin(watch, method, url, describe) {
  const options = currentOptions(watch);
  const host = options && hostOf(ORIGIN.exec(url)?.[0] ?? "");
  if (!host) return undefined;
  const isWatched = watch ? true : host !== options.reporter.link.address && options.hostFilter.isWatched(host);
  return isWatched === false ? undefined : new Call(options, { method, url, host, describe }, Boolean(isWatched));
}

class Call {
  started = performance.now();
  /** @type {import("./lane.js").Lane | undefined} Set if the call is to be paced. */
  lane;
  /** @type {Record<string, string | undefined>} What its acquire and captures have in common. */
  fields = {};
  /** @type {Record<string, number>} */
  estimate = {};
  shard = "";
  #request;
  #isWatched;
  #isPost;
  #isRead = false;
  #awaitsResponse = true;
  #credential = "";
  #secret = "";
  /** @type {number | undefined} */
  #retryCount;
  /** @type {number | undefined} */
  #maxTokens;
  /** @type {import("./reporter.js").Entry | undefined} */
  #entry;
  /** @type {string | undefined} The start and the end of the response's body, while it is being read. */
  #ends;

  /**
   * @param {import("./options.js").Options} options
   * @param {{method: string, url: string, host: string, describe: () => Request}} request
   * @param {boolean} isWatched
   */
  constructor(options, request, isWatched) {
    this.options = options;
    this.reporter = options.reporter;
    this.maxWaitMs = options.maxWaitMs;
    this.#request = request;
    this.#isWatched = isWatched;
    this.#isPost = request.method.toUpperCase() === "POST";
    /** Whether `prepare` has anything to do. */
    this.mayBeWatched = isWatched || (this.#isPost && prompts.MODEL_PATH.test(request.url.split("?", 1)[0]));
  }

  /** Reads the request, if its host is watched or it is a call to a model. */
  prepare() {
    if (this.#isRead || !(this.#isWatched || this.mayBeWatched)) return this;
    const { header, body } = this.#request.describe();
    const endpoint = redact.endpoint(this.#request.url);
    const prompt = prompts.parse(body);
    const model = prompts.model(prompt);
    if (!this.#isWatched) {
      if (!(model || endpoint.model)) return this;
      this.#watchHost();
    }
    this.#isRead = true;
    const { labels, pace } = this.options;
    this.#readCredential(header);
    this.#locate(endpoint);
    this.fields.model = model;
    for (const field in labels) this.fields[field] = redact.label(labels[field], this.#secret);
    this.#retryCount = retryCount(header);
    this.#maxTokens = prompts.maxTokens(prompt);
    if (pace) {
      if (!prompts.FREE_PATH.test(endpoint.url)) this.estimate = prompts.estimate(prompt);
      const target = [this.reporter.link.base, this.#credential, model ?? endpoint.model, ...Object.values(labels)];
      this.lane = laneFor(target.join("\n"));
    }
    return this;
  }

  #watchHost() {
    this.#isWatched = true;
    this.options.hostFilter.watch(this.#request.host);
  }

  /** @param {{url: string, host: string}} endpoint */
  #locate({ url, host }) {
    this.fields.url = url;
    this.shard = percentEncoded(redact.label(this.options.shard, this.#secret) ?? "") || host;
  }

  /** @param {Request["header"]} header */
  #readCredential(header) {
    let key = String(RULES.credential.map(header).find(Boolean) ?? "").trim();
    if (key.startsWith("AWS4-")) {
      key = key.split("/", 1)[0]; // What follows the key's id differs in every request.
      this.maxWaitMs = Math.min(this.maxWaitMs, MAX_SIGNED_WAIT_MS);
    }
    this.#credential = hash("sha256", `${this.#request.host} ${key} ${RULES.identity.map(header)}`, "base64");
    const secret = key.slice(key.lastIndexOf(" ") + 1);
    this.#secret = secret.length >= MIN_SECRET_LENGTH ? secret : "";
  }

  knownAccount() {
    return accounts.get(this.#credential);
  }

  /**
   * Queues the capture, and tells whether to `feed` the body and then `finish`.
   * @param {number} status
   * @param {import("./redact.js").AllHeaders} allHeaders
   * @param {string} [redirectedTo] Where the response came from in the end, whose limits it reports.
   */
  responded(status, allHeaders, redirectedTo) {
    const now = performance.now();
    if (!this.#isRead) {
      if (!this.#isWatched) {
        if (!showsALimit(status, allHeaders)) return false;
        this.#watchHost();
      }
      this.prepare();
    }
    if (redirectedTo) this.#locate(redact.endpoint(redirectedTo));
    const headers = redact.headers(allHeaders, this.#secret, this.options.extraHeaders);
    if (redact.PROXY_MARKS.some((name) => name in headers)) {
      this.finish();
      return false;
    }
    this.#awaitsResponse = false;
    const account = redact.accountHeaders(headers);
    const isRefusal = status >= 400;
    // A GET only repeats the usage of some earlier call.
    const mayHaveUsage = this.#isPost && status >= 200 && status < 300;
    if (account) this.#remember(account);
    else if (isRefusal) Object.assign(headers, this.knownAccount());
    if (isRefusal) this.lane?.refused(headers, now);
    const capture = {
      status,
      headers,
      time: Date.now() / 1000,
      duration_ms: Math.round((now - this.started) * 1000) / 1000,
      retry_count: this.#retryCount,
      max_tokens: isRefusal ? this.#maxTokens : undefined,
      phase: mayHaveUsage ? "headers" : undefined,
      ...this.fields,
    };
    this.#entry = { shard: this.shard, capture, heldUntil: isRefusal ? now + ERROR_BODY_WAIT_MS : 0, isTaken: false };
    this.reporter.submit(this.#entry);
    if (isRefusal || mayHaveUsage) this.#ends = "";
    return this.#ends !== undefined;
  }

  /** @param {unknown} chunk */
  feed(chunk) {
    if (this.#ends !== undefined && chunk instanceof Uint8Array) this.#ends = keepEnds(this.#ends, chunk);
  }

  /** The body has ended, or the call was given up. Only the first call counts. */
  finish() {
    const ends = this.#ends;
    this.#ends = undefined;
    try {
      if (ends !== undefined && this.#entry) {
        this.#reportBody(ends, this.#entry);
      } else if (this.#awaitsResponse && this.fields.reservation) {
        // The estimate stands, since the provider may have done the work.
        this.#awaitsResponse = false;
        this.#reportUsage(this.knownAccount(), {});
      }
    } catch (error) {
      hookFailed(error);
    }
  }

  /**
   * @param {string} ends
   * @param {import("./reporter.js").Entry} entry
   */
  #reportBody(ends, entry) {
    const { status, headers } = entry.capture;
    /** @type {Record<string, unknown>} */
    const facts = status >= 400 ? {} : usage(ends);
    facts.max_tokens = this.#maxTokens;
    facts.body = safeBody(status, ends);
    if (!entry.isTaken) {
      Object.assign(entry.capture, facts).phase = undefined;
      entry.heldUntil = 0;
    } else if (status < 400 && (this.fields.reservation || Object.values(facts).some((fact) => fact !== undefined))) {
      this.#reportUsage(redact.accountHeaders(headers), { ...facts, status });
    }
  }

  /**
   * @param {Record<string, string> | undefined} account
   * @param {object} facts
   */
  #reportUsage(account, facts) {
    const capture = { phase: "usage", headers: account ?? {}, time: Date.now() / 1000, ...facts, ...this.fields };
    this.reporter.submit({ shard: this.shard, capture });
  }

  /** @param {Record<string, string>} account */
  #remember(account) {
    accounts.set(this.#credential, account);
    if (accounts.size > MAX_CREDENTIALS) accounts.delete(/** @type {string} */ (accounts.keys().next().value));
  }
}

/** @param {Request["header"]} header */
function retryCount(header) {
  const retries = String(header("x-stainless-retry-count"));
  if (/^\d{1,5}$/.test(retries)) return Number(retries);
  const attempt = /attempt=([1-9]\d{0,4})/.exec(String(header("amz-sdk-request")));
  return attempt ? Number(attempt[1]) - 1 : undefined;
}

module.exports = { Call, begin, ERROR_BODY_WAIT_MS };
