// The agent's answers, as far as the page reads them. Only the type checker reads this file.

type Child = Node | string | false | null | undefined | Child[];
type State = "throttled" | "warning" | "recovering" | "low" | "unknown" | "ok";

interface Route {
  path: string;
  params: URLSearchParams;
}

interface View {
  title: string;
  content?: Child;
  above?: Child;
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

interface Retries {
  count?: number;
  amplification?: number;
  early?: number;
  sent_during_wait?: number;
  call_rate_growth?: number;
}

interface Timeline {
  step: number;
  points: { time: number; served: number; refused: number; headroom?: number; warning?: boolean }[];
}

interface Storm {
  id: string;
  provider: string;
  account?: string;
  model?: string;
  start: number;
  end: number;
  ongoing: boolean;
  conclusion: string;
  kind: "rate_limit" | "spend_cap" | "overload" | "lowered_limit";
  culprit?: string;
  refused: number;
  first_bucket?: string;
  quota?: {
    inferred?: boolean;
    limit?: number;
    window?: number;
    lowered_from?: number;
    lowered_at?: number;
    headroom_before: { seconds: number; headroom: number }[];
    needed_limit?: number;
    needed_limit_counts_retries?: boolean;
  };
  buckets: { model?: string; bucket?: string; start: number; refused: number }[];
  spending: { since: number; unit: string; estimated?: boolean; total: number; unseen_share?: number };
  clients: { client?: string; spent: number; share: number; served: number; refused: number; retries: Retries }[];
  retries: Retries;
  waits?: { count: number; min: number; mean: number; max: number };
  model_start?: number;
  warned_at?: number;
  backlog?: boolean;
  gaps: { start: number; end: number; reason: "agent_down" | "no_captures" }[];
  unknowns: string[];
  timeline?: Timeline;
}

interface StormListing {
  storms: Storm[];
  total: number;
  refused: number;
  caveats?: string[];
}
