// Hooks Node's own HTTP clients at once, and each package when the program loads it.
"use strict";

const Module = require("node:module");
const { warnOnce } = require("../log.js");
const { hookAws } = require("./aws.js");
const { hookFetch } = require("./fetch.js");
const { hookHttp } = require("./http.js");
const { hookUndici } = require("./undici.js");

const PACKAGES = [
  { name: "undici", file: /[\\/]undici[\\/]index\.js$/, hook: hookUndici },
  { name: "the AWS SDK", file: /[\\/]node-http-handler[\\/]dist-cjs[\\/]index\.js$/, hook: hookAws },
];

let isHooked = false;

function hookAll() {
  if (isHooked) return;
  isHooked = true;
  hookFetch(globalThis);
  hookHttp();
  // Both packages are CommonJS, so `import` loads them this way too.
  const prototype = /** @type {any} */ (Module.prototype);
  const { load } = prototype;
  prototype.load = function (/** @type {unknown[]} */ ...args) {
    const result = load.apply(this, args);
    hookPackage(this);
    return result;
  };
  for (const loaded of Object.values(require.cache ?? {})) hookPackage(loaded);
}

/** @param {NodeJS.Module | undefined} loaded */
function hookPackage(loaded) {
  const match = loaded?.loaded && PACKAGES.find(({ file }) => file.test(loaded.filename));
  if (!match) return;
  try {
    match.hook(loaded.exports);
  } catch {
    warnOnce(`this version of ${match.name} cannot be watched; its calls go ahead unseen`);
  }
}

module.exports = { hookAll };
