-- The log: the one source of truth. `stream` is a goal's name, or '@daemon'.
-- The unique revision is how an append states the revision that it expects.
CREATE TABLE events (
    cursor   INTEGER PRIMARY KEY,
    stream   TEXT    NOT NULL,
    revision INTEGER NOT NULL,
    format   INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    record   TEXT    NOT NULL,
    UNIQUE (stream, revision)
) STRICT;

-- Derived: each stream's state at some revision.
CREATE TABLE snapshots (
    stream   TEXT    NOT NULL PRIMARY KEY,
    revision INTEGER NOT NULL,
    format   INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    state    TEXT    NOT NULL
) STRICT;

-- Derived: closed work. `shelf` is 'turn' or a card's status, and `revision` is the one that closed it.
CREATE TABLE archive (
    stream   TEXT    NOT NULL,
    shelf    TEXT    NOT NULL,
    id       INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    body     TEXT    NOT NULL,
    PRIMARY KEY (stream, shelf, id)
) STRICT, WITHOUT ROWID;

-- The replies to writes, by idempotency key. `reply` is null once its goal has been deleted.
CREATE TABLE requests (
    seq    INTEGER PRIMARY KEY,
    key    TEXT    NOT NULL UNIQUE,
    digest INTEGER NOT NULL,
    stream TEXT    NOT NULL,
    at     INTEGER NOT NULL,
    reply  TEXT
) STRICT;

-- Notifications that the owner has yet to get, written with the event that causes them.
CREATE TABLE outbox (
    cursor   INTEGER PRIMARY KEY,
    body     TEXT    NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    next_at  INTEGER NOT NULL DEFAULT 0,
    error    TEXT
) STRICT;

CREATE INDEX outbox_due ON outbox (next_at);
