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
-- in microseconds. Neither ever falls, so they turn a span of time into a span of the log.
CREATE TABLE clocks (
    tenant  TEXT NOT NULL,
    latest  INTEGER NOT NULL,
    chunk   INTEGER NOT NULL,
    setback INTEGER NOT NULL,
    PRIMARY KEY (tenant, latest, chunk)
) WITHOUT ROWID;
