// The agent's answers, as far as the page reads them. Only the type checker reads this file.

type Child = Node | string | false | null | undefined | Child[];
type State = "throttled" | "warning" | "recovering" | "low" | "unknown" | "ok";

interface Route {
  path: string;
  params: URLSearchParams;
}

interface View {
  title: string;
  content: Child;
  /** For an answer that is costly, or that changes fast. */
  refreshMs?: number;
}

interface Bucket {
  time: number;
  provider: string;
  account?: string;
  model?: string;
  bucket: string;
  state: State;
  limit?: number;
  remaining?: number;
  window?: number;
  reset_after?: number;
  headroom?: number;
  utilization?: number;
  throttle_eta?: number;
  throttle_probability?: number;
  retry_at?: number;
  spenders?: { client: string; share: number; rising?: boolean }[];
  unaccounted_share?: number;
  ambiguous?: boolean;
  advisory?: boolean;
  assumed_full?: boolean;
  last_seen: number;
  last_throttled?: number;
  limiter?: "token_bucket" | "fixed_window" | "sliding_log" | "concurrency";
  declared?: boolean;
  chart?: { step: number; points: [number, number][] };
}

interface Overview {
  time: number;
  version: string;
  uptime: number;
  buckets: Bucket[];
  focus?: Bucket;
  offset: number;
  matching: number;
  matching_states: Partial<Record<State, number>>;
  total: number;
  states: Partial<Record<State, number>>;
  providers: string[];
  storms: Storm[];
  ongoing_storms: number;
  ongoing_spend_caps: number;
  notices: { kind: string; problem: string; advice: string }[];
  sources: { source: string; captures: number; last_capture?: number }[];
  dropped: Record<string, number>;
  refused: Record<string, number>;
}
