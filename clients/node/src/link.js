// HTTP to the agent, on connections of its own, which know nothing of the application's hooks and proxy settings.
"use strict";

const http = require("node:http");
const https = require("node:https");
const { urlToHttpOptions } = require("node:url");
const { parse } = require("./json.js");
const { warnOnce } = require("./log.js");

/** @typedef {{status: number, fields: Record<string, any>}} Answer */

const ANSWER_TIMEOUT_MS = 1000;
const CONNECT_TIMEOUT_MS = 500;
const MAX_IDLE_CONNECTIONS = 16;
// Well under any server's idle timeout, so that a request is not written to a connection as it closes.
const MAX_IDLE_MS = 2000;
const MAX_ANSWER_LENGTH = 64 * 1024;

/**
 * Nothing if it is not an HTTP URL. The scheme may be left out.
 * @param {string} url
 */
function agentUrl(url) {
  const full = url.includes("://") ? url : `http://${url}`;
  return /^https?:/i.test(full) && URL.canParse(full) ? new URL(full) : undefined;
}

/** @type {WeakSet<object>} The connection pools of all links, whose requests the hooks leave alone. */
const ownPools = new WeakSet();

class Link {
  /** While set, calls do not ask the agent. The reporter clears it, so no call waits to find out. */
  isDown = false;
  lastHeard = -Infinity;
  lastChecked = -Infinity;
  returnedAt = -Infinity;
  #token;
  #connections;

  /**
   * @param {string} url
   * @param {string | undefined} token
   */
  constructor(url, token) {
    const { protocol, host, origin, pathname } = /** @type {URL} */ (agentUrl(url));
    this.address = host;
    this.base = origin + pathname.replace(/\/+$/, "");
    this.#token = token;
    const { Agent } = protocol === "https:" ? https : http;
    this.#connections = new Agent({ keepAlive: true, maxFreeSockets: MAX_IDLE_CONNECTIONS, timeout: MAX_IDLE_MS });
    ownPools.add(this.#connections);
  }

  /**
   * @param {string} shard
   * @param {string} [batch]
   */
  headers(shard, batch) {
    const access = this.#token ? { Authorization: `Bearer ${this.#token}` } : {};
    return {
      "Content-Type": "application/json",
      "Ratewatch-Shard": shard,
      ...(batch && { "Ratewatch-Batch": batch }),
      ...access,
    };
  }

  /**
   * A POST, or a GET if there is no body. It never keeps the process alive.
   * @param {string} path
   * @param {string} shard
   * @param {unknown} body
   * @param {{timeoutMs: number, signal?: AbortSignal, batch?: string, onWritten?: () => void}} options
   * @returns {Promise<Answer>}
   */
  ask(path, shard, body, { timeoutMs, signal, batch, onWritten }) {
    return new Promise((resolve, reject) => {
      const method = body === undefined ? "GET" : "POST";
      const options = { method, headers: this.headers(shard, batch), agent: this.#connections, signal };
      // Not `http.request`, which tracers and proxy shims replace.
      const request = new http.ClientRequest({ ...urlToHttpOptions(new URL(this.base + path)), ...options });
      const timers = [
        expire(timeoutMs, () => request.destroy(new Error("no answer"))),
        expire(CONNECT_TIMEOUT_MS, () => request.socket?.connecting && request.destroy(new Error("no connection"))),
      ];
      request.on("close", () => timers.forEach(clearTimeout));
      request.on("socket", (socket) => socket.unref());
      request.on("error", reject);
      request.on("response", (response) => this.#read(response).then(resolve, reject));
      request.end(JSON.stringify(body), onWritten);
    });
  }

  /** @param {string} shard */
  isHealthy(shard) {
    this.lastChecked = performance.now();
    return this.ask("/healthz", shard, undefined, { timeoutMs: ANSWER_TIMEOUT_MS }).then(
      ({ status }) => status < 500,
      () => false,
    );
  }

  markUp() {
    if (this.isDown) this.returnedAt = performance.now();
    this.isDown = false;
  }

  markDown() {
    this.isDown = true;
    warnOnce(`the agent at ${this.address} does not answer; calls go ahead without it`);
  }

  /** @param {http.IncomingMessage} response */
  async #read(response) {
    let text = "";
    for await (const chunk of response.setEncoding("utf8")) {
      text += chunk;
      if (text.length > MAX_ANSWER_LENGTH) break;
    }
    const status = response.statusCode ?? 0;
    if (status < 500) this.lastHeard = performance.now();
    if (status === 401 || status === 403) {
      warnOnce(`the agent at ${this.address} denies access: check RATEWATCH_TOKEN and its allowed hosts`);
    }
    return { status, fields: parse(text) ?? {} };
  }
}

/**
 * After a stall of the event loop, timers fire before I/O is looked at. This one lets what has arrived be read first.
 * @param {number} delayMs
 * @param {() => void} action
 */
const expire = (delayMs, action) => setTimeout(() => setImmediate(action), delayMs).unref();

module.exports = { Link, agentUrl, ownPools, ANSWER_TIMEOUT_MS };
