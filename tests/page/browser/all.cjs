// Runs every `*.test.cjs` in this folder.

const { readdirSync } = require("node:fs");

for (const name of readdirSync(__dirname)) if (name.endsWith(".test.cjs")) require(`./${name}`);
