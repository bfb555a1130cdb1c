// One attempt, from its request to the end of its response's body.
"use strict";

const { hash } = require("node:crypto");
const bodies = require("./bodies.js");
const { laneFor } = require("./lane.js");
const { hookFailed } = require("./log.js");
const redact = require("./redact.js");

const ERROR_BODY_WAIT_MS = 250;

const KEY_HEADERS = ["x-api-key", "api-key", "x-goog-api-key", "authorization"];
const IDENTITY_HEADERS = [...KEY_HEADERS, "openai-organization", "openai-project", "anthropic-workspace-id"];
// Anything shorter is a placeholder, and would match innocent values.
const MIN_SECRET_LENGTH = 8;
const MAX_CREDENTIALS = 10_000;

/** @type {Map<string, Record<string, string>>} The scope headers last seen with each credential, under its hash. */
const scopes = new Map();

class Call {
  started = performance.now();
  #credential;
  #secret;
  #retryCount;
  #isPost;
  /** @type {import("./reporter.js").Entry | undefined} */
  #entry;
  /** @type {string | undefined} The start and the end of the body, while it is being read. */
  #ends;

  /**
   * @param {import("./options.js").Settings} settings
   * @param {import("./reporter.js").Reporter} reporter
   * @param {object} request
   * @param {string} request.method
   * @param {{url: string, host: string}} request.endpoint
   * @param {{get(name: string): string | null | undefined}} request.headers
   * @param {string | undefined} request.model
   */
  constructor(settings, reporter, { method, endpoint, headers, model }) {
    this.settings = settings;
    this.reporter = reporter;
    this.shard = settings.shard || endpoint.host;
    /** @type {Record<string, string | undefined> & {url: string}} What its acquire and captures have in common. */
    this.fields = { url: endpoint.url, model, ...settings.labels };
    const identity = IDENTITY_HEADERS.map((name) => headers.get(name));
    this.#credential = hash("sha256", `${endpoint.host} ${identity}`, "base64");
    const secret = identity.slice(0, KEY_HEADERS.length).find(Boolean)?.trim().split(" ").at(-1) ?? "";
    this.#secret = secret.length >= MIN_SECRET_LENGTH ? secret : "";
    const retries = headers.get("x-stainless-retry-count") ?? "";
    this.#retryCount = /^\d{1,5}$/.test(retries) ? Number(retries) : undefined;
    this.#isPost = method.toUpperCase() === "POST";
    if (settings.pace) {
      this.lane = laneFor([reporter.link.base, this.#credential, model, ...Object.values(settings.labels)].join("\n"));
    }
  }

  knownScope() {
    return scopes.get(this.#credential);
  }

  /** @param {string} url Where the response came from in the end, whose limits it reports. */
  redirectedTo(url) {
    const endpoint = redact.endpoint(url);
    if (!endpoint) return;
    this.fields.url = endpoint.url;
    this.shard = this.settings.shard || endpoint.host;
  }

  /**
   * Queues the capture, and tells whether to `feed` the body and then `finish`.
   * @param {number} status
   * @param {Iterable<[string, string]>} allHeaders
   */
  responded(status, allHeaders) {
    const now = performance.now();
    const headers = redact.headers(allHeaders, this.#secret, this.settings.extraHeaders);
    const scope = redact.scopeOf(headers);
    const isRefusal = status >= 400;
    // A GET only repeats the usage of some earlier call.
    const mayHaveUsage = this.#isPost && status >= 200 && status < 300;
    if (scope) this.#remember(scope);
    else if (isRefusal) Object.assign(headers, this.knownScope());
    if (isRefusal) this.lane?.refused(headers, now);
    const capture = {
      status,
      headers,
      time: Date.now() / 1000,
      duration_ms: Math.round((now - this.started) * 1000) / 1000,
      retry_count: this.#retryCount,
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
    if (this.#ends !== undefined && chunk instanceof Uint8Array && chunk.length > 0) {
      this.#ends = bodies.keepEnds(this.#ends, chunk);
    }
  }

  /** The body has ended, or was given up. Only the first call counts. */
  finish() {
    const ends = this.#ends;
    const entry = this.#entry;
    if (ends === undefined || !entry) return;
    this.#ends = undefined;
    try {
      const { status, headers } = entry.capture;
      const facts = status >= 400 ? { error_code: bodies.errorCode(ends, status, this.#secret) } : bodies.usage(ends);
      if (!entry.isTaken) {
        Object.assign(entry.capture, facts, { phase: undefined });
        entry.heldUntil = 0;
      } else if (status < 400 && (Object.keys(facts).length > 0 || this.fields.reservation)) {
        this.#settle(redact.scopeOf(headers), { ...facts, status });
      }
    } catch (error) {
      hookFailed(error);
    }
  }

  /** Settles the reservation when no response came. The estimate stands, as the provider may have done the work. */
  abandon() {
    if (this.fields.reservation) this.#settle(this.knownScope(), {});
  }

  /**
   * @param {Record<string, string> | undefined} scope
   * @param {object} facts
   */
  #settle(scope, facts) {
    const capture = { phase: "usage", headers: scope ?? {}, time: Date.now() / 1000, ...facts, ...this.fields };
    this.reporter.submit({ shard: this.shard, capture });
  }

  /** @param {Record<string, string>} scope */
  #remember(scope) {
    scopes.set(this.#credential, scope);
    if (scopes.size > MAX_CREDENTIALS) scopes.delete(/** @type {string} */ (scopes.keys().next().value));
  }
}

module.exports = { Call, ERROR_BODY_WAIT_MS };
