CREATE TABLE progress (journal TEXT NOT NULL, position INTEGER NOT NULL, stamp INTEGER NOT NULL);
INSERT INTO progress VALUES ('', 0, 0);

-- The log. records holds the entries from first_seq to last_seq, one line of JSON each.
CREATE TABLE chunks (
    tenant    TEXT NOT NULL,
    last_seq  INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    records   BLOB NOT NULL,
    PRIMARY KEY (tenant, last_seq)
);

-- Where the log took a new id after each restore.
CREATE TABLE eras (tenant TEXT NOT NULL, id TEXT NOT NULL, first_seq INTEGER NOT NULL, PRIMARY KEY (tenant, id));

-- Which chunks mention an agent, a session, an actor, a kind or a pending action.
CREATE TABLE terms (
    tenant TEXT NOT NULL,
    term   BLOB NOT NULL,
    chunk  INTEGER NOT NULL,
    PRIMARY KEY (tenant, term, chunk)
) WITHOUT ROWID;

-- Up to the end of each chunk: the latest time of any entry, and the furthest that time has gone backwards,
-- in microseconds. Neither ever falls, so they turn a span of time into a span of the log. earliest is the chunk's own.
CREATE TABLE clocks (
    tenant   TEXT NOT NULL,
    latest   INTEGER NOT NULL,
    chunk    INTEGER NOT NULL,
    setback  INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    PRIMARY KEY (tenant, latest, chunk)
) WITHOUT ROWID;

-- Each tenant's Merkle tree. edge holds the roots of its whole subtrees, largest first.
CREATE TABLE trees (tenant TEXT PRIMARY KEY, size INTEGER NOT NULL, edge BLOB NOT NULL);

-- The leaves and nodes that a chunk's entries added to the tree, in tlog's order of storage.
CREATE TABLE hashes (tenant TEXT NOT NULL, chunk INTEGER NOT NULL, stored BLOB NOT NULL, PRIMARY KEY (tenant, chunk));

-- One row. id tells this database from one made afresh. public names the keys of the latest replica to start.
CREATE TABLE signer (id TEXT NOT NULL, public TEXT NOT NULL);
INSERT INTO signer VALUES ('', '');

-- The principals that have recorded events, numbered to keep the next table's keys short.
CREATE TABLE recorders (number INTEGER PRIMARY KEY, tenant TEXT NOT NULL, principal TEXT NOT NULL, UNIQUE (tenant, principal));

-- The ids of recorded events. digest tells a retry from another event with the same id.
-- at is when the event's batch came, in Unix microseconds, so that its id can be forgotten.
CREATE TABLE events (
    recorder INTEGER NOT NULL,
    id       TEXT NOT NULL,
    digest   INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    PRIMARY KEY (recorder, id)
) WITHOUT ROWID;
CREATE INDEX events_by_age ON events (at);

-- The last entry of each log that the OTLP collector has taken.
CREATE TABLE forwarded (tenant TEXT PRIMARY KEY, seq INTEGER NOT NULL);
