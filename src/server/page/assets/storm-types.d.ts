// The agent's answers about storms, as far as the page reads them.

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

type StormKind = "rate_limit" | "spend_cap" | "overload" | "lowered_limit";

interface Gap {
  start: number;
  end: number;
  reason: "agent_down" | "no_captures";
}

interface Storm {
  /** A finding has none. */
  id: string;
  provider: string;
  account?: string;
  model?: string;
  start: number;
  end: number;
  ongoing: boolean;
  conclusion: string;
  kind: StormKind;
  cause:
    "greedy_client" | "retry_loop" | "oversized_calls" | "unseen_consumer" | "shared_demand" | "provider" | "unknown";
  reason?: string;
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
    needed_at_least?: number;
    needed_by_others?: number;
    needed_limit_is_estimated?: boolean;
    culprit_takes_any_limit?: boolean;
    needed_limit_counts_retries?: boolean;
  };
  buckets: { model?: string; bucket?: string; start: number; refused: number }[];
  spending: { since: number; unit: string; estimated?: boolean; total: number; unseen_share?: number };
  clients: { client?: string; spent: number; share: number; served: number; refused: number; retries: Retries }[];
  unlisted_clients?: number;
  retries: Retries;
  waits?: { count: number; min: number; mean: number; max: number };
  model_start?: number;
  warned_at?: number;
  backlog?: boolean;
  gaps: Gap[];
  unknowns: string[];
  advice?: { text: string; paste?: string }[];
  findings?: Storm[];
  timeline?: Timeline;
}

interface StormListing {
  storms: Storm[];
  total: number;
  refused: number;
  next?: string;
  gaps?: Gap[];
  caveats?: string[];
}
