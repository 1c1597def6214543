-- All but routes and slack_messages is derived from the journal.

CREATE TABLE progress (journal TEXT NOT NULL, position INTEGER NOT NULL, stamp INTEGER NOT NULL);
INSERT INTO progress VALUES ('', 0, 0);

-- The feed.
CREATE TABLE chunks (
    tenant    TEXT NOT NULL,
    last_seq  INTEGER NOT NULL,
    first_seq INTEGER NOT NULL,
    records   BLOB NOT NULL,
    PRIMARY KEY (tenant, last_seq)
);

-- Where the feed went on after each restore.
CREATE TABLE eras (tenant TEXT NOT NULL, id TEXT NOT NULL, first_seq INTEGER NOT NULL, PRIMARY KEY (tenant, id));

-- An action's content stays in the feed events that created and resolved it, so these rows are cheap to change.
CREATE TABLE actions (
    tenant         TEXT NOT NULL,
    id             TEXT NOT NULL,
    agent          TEXT NOT NULL,
    session        TEXT NOT NULL,
    source         TEXT NOT NULL,
    status         INTEGER NOT NULL,
    queued         INTEGER NOT NULL,
    size           INTEGER NOT NULL,
    seq            INTEGER NOT NULL,
    chunk          INTEGER NOT NULL,
    resolved_seq   INTEGER NOT NULL,
    resolved_chunk INTEGER NOT NULL,
    -- The fields of the action that votes and an escalation have changed, if any have.
    advanced       BLOB,
    PRIMARY KEY (tenant, id)
) WITHOUT ROWID;
CREATE INDEX actions_by_status ON actions (tenant, status, seq);
CREATE INDEX actions_by_agent ON actions (tenant, agent, status, seq);
CREATE INDEX actions_by_session ON actions (tenant, session, status, seq);
CREATE INDEX actions_by_agent_source ON actions (tenant, agent, source, status, seq) WHERE source <> '';
CREATE INDEX actions_by_source ON actions (tenant, source, status, seq) WHERE source <> '';

CREATE TABLE backlogs (tenant TEXT PRIMARY KEY, pending INTEGER NOT NULL) WITHOUT ROWID;

-- How far each route of notifications has got in the feed. It is not sent what came before since, in Unix microseconds.
CREATE TABLE routes (tenant TEXT NOT NULL, name TEXT NOT NULL, since INTEGER NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (tenant, name));

-- The message that shows each pending action.
CREATE TABLE slack_messages (tenant TEXT NOT NULL, pending TEXT NOT NULL, channel TEXT NOT NULL, ts TEXT NOT NULL, PRIMARY KEY (tenant, pending));
