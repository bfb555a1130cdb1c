import { Octokit } from "@octokit/core";
import { throttling } from "@octokit/plugin-throttling";

const [baseUrl, auth] = process.argv.slice(2);
const throttle = { onRateLimit: () => true, onSecondaryRateLimit: () => true, retryAfterBaseValue: 30 };
const octokit = new (Octokit.plugin(throttling))({ baseUrl, auth, throttle });
for (let call = 0; call < 3; call++) console.log((await octokit.request("GET /users/someone")).data.login);
