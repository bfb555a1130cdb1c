/** An option that is not given comes from `RATEWATCH_` and its name in capitals, such as `RATEWATCH_CLIENT`. */
export interface ScopeOptions {
  /** The calling service. Defaults to `OTEL_SERVICE_NAME`. */
  client?: string;
  /** The provider's name, where the URL does not tell it (behind a gateway). */
  provider?: string;
  /** Whose quota this is, where no response header tells it. Never a credential. */
  account?: string;
  /** What a load balancer picks the agent by. Defaults to `account`, then `provider`, then the URL's host. */
  shard?: string;
  /** Whether each attempt waits until the agent sees room for it. Defaults to false. */
  pace?: boolean;
  /** The longest that pacing holds one attempt. Defaults to `RATEWATCH_MAX_WAIT`, which is in seconds, then 60,000. */
  maxWaitMs?: number;
  /** The place of these calls among the waiters. Defaults to "normal". */
  priority?: "low" | "normal" | "high";
}

export interface Options extends ScopeOptions {
  /** More response headers to send, for a dialect in the agent's config. */
  extraHeaders?: readonly string[];
  /** The agent. Defaults to `http://127.0.0.1:17429`. */
  url?: string;
  /** The agent's sender token. */
  token?: string;
}

export interface InstrumentOptions extends Options {
  /** Hosts to watch always, and with `!` in front, never. `*` matches anything. */
  hosts?: readonly string[];
}

/** Captures in this process. */
export interface Stats {
  sent: number;
  dropped: number;
  queued: number;
}

/**
 * Watches this process's calls to rate-limited hosts through `fetch`, `node:http`, undici and the AWS SDK. Call it before
 * any SDK client is made, since those keep the `fetch` that they find. Calling it again replaces the options.
 *
 * @throws {TypeError} If an option is invalid.
 */
export function instrument(options?: InstrumentOptions): void;

/**
 * Runs `block`, and overrules the options of the watched calls that it and its async work make.
 *
 * @throws {TypeError} If an option is invalid.
 */
export function scope<Result>(options: ScopeOptions, block: () => Result): Result;

/**
 * Hooks an OpenAI or Anthropic client in place and returns it. Given a `fetch` function, returns a watched one.
 * Watching something again replaces its options.
 *
 * @throws {TypeError} If `target` is neither, or an option is invalid.
 */
export function watch<Target extends object>(target: Target, options?: Options): Target;

/** Waits up to `timeoutMs` (default 1,000) for the queued captures to reach the agent, and tells whether they did. */
export function flush(timeoutMs?: number): Promise<boolean>;

/** How many captures this process has sent, has dropped and still holds. */
export function stats(): Stats;
