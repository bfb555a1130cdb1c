// What GET /v1/plan answers. docs/plan.md describes the fields.

interface Plan {
  buckets: BucketPlan[];
  total: number;
  outgrown: number;
  conclusion: string;
  caveats?: string[];
}

interface BucketPlan {
  provider: string;
  account?: string;
  model?: string;
  bucket: string;
  limit?: number;
  window?: number;
  lower_bound?: boolean;
  peak?: number;
  p99?: number;
  p95?: number;
  seconds_near_limit?: number;
  clients: { client: string; share: number; peak_share: number }[];
  refused_share?: number;
  needed_limit?: number;
  advised_limit?: number;
  backfill_seconds?: number;
  backfill_bound_by?: string;
  trend?: { direction: string; weekly_growth?: number; reaches_limit_earliest?: number };
  findings: string[];
  request?: string;
  chart?: DemandChart;
}

interface DemandChart {
  step: number;
  /** Each step's start, peak and mean. */
  points: [number, number, number][];
  week: (number | null)[][];
}
