-- Schema version 1. Times are epoch seconds, and blobs are described in format/.

-- What the agent holds in memory: a snapshot, then what each second added to it.
CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    records BLOB NOT NULL
) STRICT;

-- Storms that are over. `summary` is the JSON of the API, and `evidence` the rollups around the storm.
CREATE TABLE storms (
    id TEXT NOT NULL UNIQUE,
    provider TEXT NOT NULL,
    account TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL NOT NULL,
    reach REAL NOT NULL,
    refused INTEGER NOT NULL,
    recorded REAL NOT NULL,
    summary TEXT NOT NULL,
    evidence BLOB
) STRICT;
CREATE INDEX storms_by_time ON storms (ended, started, refused, provider, account);
CREATE INDEX storms_by_account ON storms (provider, account, reach, started);

-- One scope's buckets by the minute. `scope` is a checksum of its names, which the blob holds in full.
CREATE TABLE rollups (
    scope INTEGER NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    recorded REAL NOT NULL,
    quotas BLOB NOT NULL
) STRICT;
CREATE INDEX rollups_by_scope ON rollups (scope, ended, started);
