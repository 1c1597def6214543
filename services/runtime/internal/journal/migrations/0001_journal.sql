-- One row, which tells this journal from any other.
CREATE TABLE identity (id TEXT PRIMARY KEY, secret TEXT NOT NULL);

-- The journal. session is the session's number, or 0. All other tables but tokens and answers derive from it.
CREATE TABLE entries (
  position INTEGER PRIMARY KEY,
  session  INTEGER NOT NULL,
  body     BLOB NOT NULL
);
CREATE INDEX entries_by_session ON entries (session, position);

-- The runs of positions in which an agent has an entry.
CREATE TABLE agent_spans (
  tenant TEXT NOT NULL,
  agent  TEXT NOT NULL,
  span   INTEGER NOT NULL,
  PRIMARY KEY (tenant, agent, span)
) WITHOUT ROWID;

CREATE TABLE agents (
  tenant TEXT NOT NULL,
  name   TEXT NOT NULL,
  state  BLOB NOT NULL,
  PRIMARY KEY (tenant, name)
) WITHOUT ROWID;

-- owner is the replica that must run the session's turn now; busy says that it has a turn at all.
CREATE TABLE sessions (
  tenant TEXT NOT NULL,
  agent  TEXT NOT NULL,
  id     TEXT NOT NULL,
  owner  TEXT NOT NULL,
  busy   BOOLEAN NOT NULL,
  state  BLOB NOT NULL,
  PRIMARY KEY (tenant, agent, id)
) WITHOUT ROWID;
CREATE INDEX sessions_running ON sessions (owner) WHERE owner <> '';

-- In turns and pendings, a column named for an event holds that event's position, or 0 before it happens.
CREATE TABLE turns (
  session   INTEGER NOT NULL,
  id        TEXT NOT NULL,
  submitted INTEGER NOT NULL,
  ended     INTEGER NOT NULL,
  held      BOOLEAN NOT NULL,
  PRIMARY KEY (session, id)
) WITHOUT ROWID;
CREATE INDEX turns_held ON turns (session, submitted) WHERE held;
-- The turn that opens a session is found by the session's number, so a session of one turn costs nothing here.
CREATE INDEX turns_later ON turns (session, submitted) WHERE submitted <> session;

-- begun and finished are kept for asks only. open_in is the session's number while an ask is pending, else 0.
-- due is when the action's next timer fires, in Unix microseconds, or 0.
CREATE TABLE pendings (
  tenant   TEXT NOT NULL,
  id       TEXT NOT NULL,
  parked   INTEGER NOT NULL,
  resolved INTEGER NOT NULL,
  begun    INTEGER NOT NULL,
  finished INTEGER NOT NULL,
  open_in  INTEGER NOT NULL,
  advanced INTEGER NOT NULL,
  due      INTEGER NOT NULL,
  PRIMARY KEY (tenant, id)
) WITHOUT ROWID;
CREATE INDEX pendings_open_asks ON pendings (open_in) WHERE open_in <> 0;
CREATE INDEX pendings_due ON pendings (due) WHERE due <> 0;

-- One row for each word of each fact that an agent has remembered.
CREATE TABLE memory_words (
  tenant     TEXT NOT NULL,
  namespace  TEXT NOT NULL,
  word       TEXT NOT NULL,
  remembered INTEGER NOT NULL,
  PRIMARY KEY (tenant, namespace, word, remembered)
) WITHOUT ROWID;

-- The refused decisions that are in the journal.
CREATE TABLE refusals (
  tenant    TEXT NOT NULL,
  pending   TEXT NOT NULL,
  principal TEXT NOT NULL,
  decision  INTEGER NOT NULL,
  cause     TEXT NOT NULL,
  PRIMARY KEY (tenant, pending, principal, decision, cause)
) WITHOUT ROWID;

CREATE TABLE tokens (
  tenant TEXT NOT NULL,
  id     TEXT NOT NULL,
  hash   BLOB NOT NULL UNIQUE,
  token  BLOB NOT NULL,
  PRIMARY KEY (tenant, id)
) WITHOUT ROWID;

-- The first answer to each call that had an idempotency key. at is in Unix seconds.
CREATE TABLE answers (
  tenant    TEXT NOT NULL,
  principal TEXT NOT NULL,
  key       TEXT NOT NULL,
  request   BLOB NOT NULL,
  reply     BLOB NOT NULL,
  at        INTEGER NOT NULL,
  PRIMARY KEY (tenant, principal, key)
);
CREATE INDEX answers_by_age ON answers (at);

-- lease_until is in Unix milliseconds by the database's clock. released marks a clean stop.
CREATE TABLE replicas (
  id          TEXT PRIMARY KEY,
  lease_until INTEGER NOT NULL,
  released    BOOLEAN NOT NULL,
  address     TEXT NOT NULL
);
