-- Schema version 2 adds demand, for capacity plans. Its blobs are postcard records of the types in history/plan.

-- Samples that have not been sorted into their hours yet. All of a scope's are in one shard.
CREATE TABLE demand_queue (
    shard INTEGER NOT NULL,
    batches BLOB NOT NULL
) STRICT;

CREATE TABLE demand_buckets (
    id INTEGER PRIMARY KEY,
    provider TEXT NOT NULL,
    account TEXT NOT NULL,
    model TEXT NOT NULL,
    bucket TEXT NOT NULL,
    owner TEXT NOT NULL,
    terms BLOB NOT NULL,
    UNIQUE (provider, account, model, bucket, owner)
) STRICT;

-- One bucket's samples of one hour. Later hours are summarized from them until `needed_until`.
CREATE TABLE demand_samples (
    bucket INTEGER NOT NULL,
    started INTEGER NOT NULL,
    needed_until REAL NOT NULL,
    bytes INTEGER NOT NULL,
    samples BLOB NOT NULL,
    UNIQUE (bucket, started)
) STRICT;
CREATE INDEX demand_samples_by_age ON demand_samples (needed_until, bytes);

-- An hour's summary lasts as long as its samples. It then joins its day's, and that later joins its week's.
CREATE TABLE demand_summaries (
    bucket INTEGER NOT NULL,
    started INTEGER NOT NULL,
    seconds INTEGER NOT NULL,
    recorded REAL NOT NULL,
    bytes INTEGER NOT NULL,
    summary BLOB NOT NULL,
    PRIMARY KEY (bucket, started, seconds)
) STRICT, WITHOUT ROWID;
CREATE INDEX demand_summaries_by_age ON demand_summaries (seconds, recorded, started, bytes) WHERE seconds > 3600;
