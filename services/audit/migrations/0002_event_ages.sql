-- When an event's batch came, in Unix microseconds, so that its id can be forgotten.
ALTER TABLE events ADD COLUMN at INTEGER NOT NULL DEFAULT 0;
CREATE INDEX events_by_age ON events (at);
