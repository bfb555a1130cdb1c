// What the caller chose for one watched client, checked and with its defaults.
"use strict";

/** @typedef {ReturnType<typeof resolveOptions>} Settings */

/**
 * The first of the value and the environment variables that is not blank, trimmed.
 * @param {string} name
 * @param {unknown} value
 * @param {string[]} variables
 */
function textOption(name, value, ...variables) {
  if (value && typeof value !== "string") throw new TypeError(`ratewatch: ${name} must be a string`);
  return [String(value || ""), ...variables.map((variable) => process.env[variable])]
    .map((text) => text?.trim())
    .find(Boolean);
}

/**
 * Leaves only RFC 3986's unreserved characters as they are, so that every sender spells a shard alike.
 * @param {string} text
 */
const percentEncoded = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** @param {import("./index.d.ts").Options} options */
function resolveOptions({ client, provider, account, pace, maxWaitMs = 60_000, priority = "normal", ...rest }) {
  const { url, token, shard, extraHeaders = [], ...unknown } = rest;
  for (const name of Object.keys(unknown)) throw new TypeError(`ratewatch: there is no option ${name}`);
  if (!["low", "normal", "high"].includes(priority)) {
    throw new TypeError('ratewatch: priority must be "low", "normal" or "high"');
  }
  if (!(typeof maxWaitMs === "number" && maxWaitMs >= 0)) {
    throw new TypeError("ratewatch: maxWaitMs must be a number, 0 or more");
  }
  // "false", as read from the environment, would turn it on.
  if (typeof pace === "string") throw new TypeError("ratewatch: pace must be true or false");
  const labels = {
    client: textOption("client", client, "RATEWATCH_CLIENT", "OTEL_SERVICE_NAME"),
    provider: textOption("provider", provider),
    account: textOption("account", account),
    // The agent knows a paced call by its priority, even one that was made while it was away.
    priority: pace ? priority : undefined,
  };
  return {
    /** The fields that go on every capture and acquire. */
    labels,
    /**
     * Empty if the host is to decide. An account that is learned from responses cannot be the shard: it is unknown to
     * a first call, which would go to another agent than the rest.
     */
    shard: percentEncoded(textOption("shard", shard) ?? labels.account ?? labels.provider ?? ""),
    extraHeaders: [extraHeaders]
      .flat()
      .flatMap((name) => textOption("each of extraHeaders", name)?.toLowerCase() ?? []),
    pace: Boolean(pace),
    maxWaitMs,
    priority,
    url: textOption("url", url, "RATEWATCH_URL") ?? "http://127.0.0.1:17429",
    token: textOption("token", token, "RATEWATCH_TOKEN"),
  };
}

module.exports = { resolveOptions };
