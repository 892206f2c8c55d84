-- Derived: which records of a project's stream are about which fact. `name` is TYPE/KEY, with the key folded.
CREATE TABLE fact_writes (
    stream   TEXT    NOT NULL,
    name     TEXT    NOT NULL,
    -- 1 for a merge or its undoing.
    regroups INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (stream, name, regroups, revision)
) STRICT, WITHOUT ROWID;

-- Derived: each fact as it is now. A change gives it a new id, so ids are in the order of the last change.
-- An alias has the name of its record in `alias_of`, and an empty state.
CREATE TABLE facts (
    id       INTEGER PRIMARY KEY,
    stream   TEXT    NOT NULL,
    name     TEXT    NOT NULL,
    alias_of TEXT,
    checksum INTEGER NOT NULL,
    state    TEXT    NOT NULL,
    UNIQUE (stream, name)
) STRICT;

-- Derived: each fact's tokens, under its id. They are hashes, and ranking is not SQLite's, so it keeps no positions.
CREATE VIRTUAL TABLE fact_tokens USING fts5 (tokens, tokenize = ascii, detail = none, columnsize = 0);
-- A search looks into each segment for each word, so few segments with small pages are worth some merging.
INSERT INTO fact_tokens (fact_tokens, rank) VALUES ('automerge', 2);
INSERT INTO fact_tokens (fact_tokens, rank) VALUES ('pgsz', 1000);
