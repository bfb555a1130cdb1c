// Requests to the agent that served the page.

const TIMEOUT_MS = 10_000;

/** A failure in words for the reader. `status` is present only if the agent itself answered, or a login is needed. */
export class AgentError extends Error {
  /** @param {string} message @param {number} [status] */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Leaves out a password in the page's own address, which fetch refuses. @type {(path: string) => URL} */
export const agentUrl = (path) => new URL(path, location.origin + location.pathname);

/** Empty parameters are left out. @type {(path: string, params?: Record<string, string | null>) => Promise<string>} */
export async function getText(path, params = {}) {
  const url = agentUrl(path);
  for (const [name, value] of Object.entries(params)) if (value) url.searchParams.set(name, value);
  let response, text;
  try {
    response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    text = await response.text();
  } catch {
    throw new AgentError("The agent cannot be reached.");
  }
  if (response.ok) return text;
  if (response.status === 401) throw new AgentError("The agent needs its reader token, as the password.", 401);
  const reason = parsed(text)?.error;
  if (typeof reason === "string") throw new AgentError(`The agent said: ${reason}.`, response.status);
  throw new AgentError(`The agent cannot be reached: a proxy answered ${response.status}.`);
}

/** @type {(path: string, params?: Record<string, string | null>) => Promise<any>} */
export async function getJson(path, params) {
  const answer = parsed(await getText(path, params));
  if (!answer) throw new AgentError("The answer did not come from the agent. A proxy may want you to log in again.");
  return answer;
}

/** @type {(text: string) => any} */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
