-- The tables are those of migrations/sqlite, where each is explained. JSON is kept as text: a checksum covers its
-- bytes, and jsonb refuses \u0000.
CREATE TABLE events (
    cursor   bigint PRIMARY KEY,
    stream   text COLLATE "C" NOT NULL,
    revision bigint NOT NULL,
    format   bigint NOT NULL,
    checksum bigint NOT NULL,
    record   text   NOT NULL,
    UNIQUE (stream, revision)
);

CREATE TABLE snapshots (
    stream   text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL,
    format   bigint NOT NULL,
    checksum bigint NOT NULL,
    state    text   NOT NULL
);

CREATE TABLE archive (
    stream   text COLLATE "C" NOT NULL,
    shelf    text COLLATE "C" NOT NULL,
    id       bigint NOT NULL,
    revision bigint NOT NULL,
    body     text   NOT NULL,
    agent    text COLLATE "C",
    card     bigint,
    -- Left null: the server has checksums of its own for its pages.
    checksum bigint,
    PRIMARY KEY (stream, shelf, id)
);
CREATE INDEX archive_by_agent ON archive (stream, agent, id) WHERE agent IS NOT NULL;
CREATE INDEX archive_by_card ON archive (stream, card, id) WHERE card IS NOT NULL;
CREATE INDEX archive_done ON archive (stream, revision) WHERE shelf = 'done';

-- `key` is a JSON string, since a key may hold any character.
CREATE TABLE requests (
    seq    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key    text COLLATE "C" NOT NULL UNIQUE,
    digest bigint NOT NULL,
    stream text COLLATE "C" NOT NULL,
    at     bigint NOT NULL,
    reply  text
);
CREATE INDEX requests_by_stream ON requests (stream);

CREATE TABLE outbox (
    cursor   bigint PRIMARY KEY,
    body     text   NOT NULL,
    attempts bigint NOT NULL DEFAULT 0,
    next_at  bigint NOT NULL DEFAULT 0,
    error    text
);
CREATE INDEX outbox_due ON outbox (next_at, cursor);

CREATE TABLE damage (
    stream text COLLATE "C" PRIMARY KEY,
    cause  text NOT NULL
);

CREATE TABLE fact_writes (
    stream   text COLLATE "C" NOT NULL,
    name     text COLLATE "C" NOT NULL,
    regroups bigint NOT NULL,
    revision bigint NOT NULL,
    PRIMARY KEY (stream, name, regroups, revision)
);

CREATE TABLE facts (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    stream   text COLLATE "C" NOT NULL,
    name     text COLLATE "C" NOT NULL,
    alias_of text COLLATE "C",
    checksum bigint NOT NULL,
    state    text   NOT NULL,
    tokens   text COLLATE "C",
    UNIQUE (stream, name)
);

-- A B-tree gives a token's newest few facts without reading the rest, which GIN cannot.
CREATE TABLE fact_tokens (
    token text COLLATE "C" NOT NULL,
    id    bigint NOT NULL,
    PRIMARY KEY (token, id)
);

-- Each daemon's lease on the work that it does. `home` and `run` tell two homes and two daemons of one name apart.
-- Times are in milliseconds.
CREATE TABLE machines (
    name     text COLLATE "C" PRIMARY KEY,
    run      bigint NOT NULL,
    version  text   NOT NULL,
    -- How well it can reach the owner. 0 is not at all.
    notifies bigint NOT NULL,
    since    bigint NOT NULL,
    until    bigint NOT NULL,
    home     bigint NOT NULL
);

-- Counts the changes to the log that are not appends: imports, purges and rebuilds.
CREATE TABLE rewrites (count bigint NOT NULL);
INSERT INTO rewrites VALUES (0);

CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql VOLATILE
RETURN (date_part('epoch', clock_timestamp()) * 1000)::bigint;

-- Differs whenever the log may have changed other than by an append, as after a failover or a restored dump.
CREATE FUNCTION generation(rewrites bigint) RETURNS bigint LANGUAGE sql STABLE
RETURN rewrites + 'events'::regclass::oid::bigint * 1000003 + (date_part('epoch', pg_postmaster_start_time()) * 1e6)::bigint;

-- All that a daemon needs before it decides, in one round trip and one snapshot. With a `patience` it first waits for
-- the log's lock, which it loses with its session if it then stays silent for that long.
CREATE FUNCTION enter(lock_key bigint, patience text, after bigint, most bigint, keys text[])
RETURNS TABLE (kind bigint, a bigint, b text, c bigint, d bigint, e bigint, f text) LANGUAGE plpgsql AS $$
BEGIN
    IF patience IS NOT NULL THEN
        PERFORM pg_advisory_lock(lock_key), set_config('idle_session_timeout', patience, false);
    END IF;
    RETURN QUERY
        SELECT 0::bigint, (SELECT coalesce(max(cursor), 0) FROM events), NULL::text COLLATE "C", now_ms(), generation(count),
            (SELECT max(version) FROM _sqlx_migrations), NULL::text FROM rewrites
        UNION ALL SELECT 1, since, name, until, NULL, NULL, NULL FROM machines
        UNION ALL SELECT 2, digest, key, NULL, NULL, NULL, reply FROM requests WHERE key = ANY (keys)
        UNION ALL (SELECT 3, cursor, stream, revision, format, checksum, record FROM events
                   WHERE cursor > after ORDER BY cursor LIMIT most);
END $$;

CREATE FUNCTION leave() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_unlock_all(), set_config('idle_session_timeout', '0', false);
END $$;

-- Starts a write that was decided on the log as it stood at `expected`. The lock now lasts until the commit, and after
-- it only with `stay`.
CREATE FUNCTION seize(lock_key bigint, expected bigint, expected_generation bigint, stay boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(lock_key),  CASE WHEN NOT stay THEN leave() END;
    PERFORM FROM rewrites
    WHERE generation(count) = expected_generation AND (SELECT coalesce(max(cursor), 0) FROM events) = expected;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'another daemon wrote first';
    END IF;
END $$;

-- Tells the other daemons that one has written. If it dies first, they find out at their next look.
CREATE FUNCTION announce(writer text) RETURNS void LANGUAGE sql RETURN pg_notify('loopx', writer);

CREATE FUNCTION append(
    cursors bigint[], streams text[], revisions bigint[], formats bigint[], checksums bigint[], records text[],
    work_streams text[], shelves text[], ids bigint[], closed_at bigint[], bodies text[], agents text[], cards bigint[],
    letter_cursors bigint[], letters text[],
    keys text[], digests bigint[], request_streams text[], times bigint[], replies text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO events SELECT * FROM unnest(cursors, streams, revisions, formats, checksums, records);
    IF cardinality(ids) > 0 THEN
        INSERT INTO archive SELECT * FROM unnest(work_streams, shelves, ids, closed_at, bodies, agents, cards);
    END IF;
    IF cardinality(letters) > 0 THEN
        INSERT INTO outbox (cursor, body) SELECT * FROM unnest(letter_cursors, letters);
    END IF;
    IF cardinality(keys) > 0 THEN
        INSERT INTO requests (key, digest, stream, at, reply)
        SELECT * FROM unnest(keys, digests, request_streams, times, replies);
    END IF;
END $$;

-- Removes facts by name, or with NULL all of a project's.
CREATE FUNCTION drop_facts(project text, names text[]) RETURNS void LANGUAGE sql BEGIN ATOMIC
    WITH named AS (DELETE FROM facts WHERE stream = project AND name = ANY (names) RETURNING id, tokens),
         every AS (DELETE FROM facts WHERE stream = project AND names IS NULL RETURNING id, tokens)
    DELETE FROM fact_tokens WHERE (token, id) IN (
        SELECT unnest(string_to_array(tokens, ' ')), id FROM (TABLE named UNION ALL TABLE every) AS old);
END;

-- The ids of the newest facts up to `top` that have a token of each clause. `a|b&c` is (a or b) and c.
CREATE FUNCTION newest_facts(expression text, top bigint, depth bigint) RETURNS bigint[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    clauses text[] := string_to_array(expression, '&');
    matches bigint[] := '{}';
    clause int := 0;
    agreed int := 0;
    newest bigint;
BEGIN
    IF cardinality(clauses) = 1 THEN
        RETURN ARRAY(
            SELECT DISTINCT id FROM unnest(string_to_array(expression, '|')) AS asked, LATERAL (
                SELECT id FROM fact_tokens WHERE token = asked AND id <= top ORDER BY id DESC LIMIT depth) AS found
            ORDER BY id DESC LIMIT depth);
    END IF;
    -- Each clause in turn skips to its newest fact at or below the last one's, so the rarest sets the pace.
    WHILE cardinality(matches) < depth LOOP
        clause := clause % cardinality(clauses) + 1;
        SELECT max((SELECT max(id) FROM fact_tokens WHERE token = asked AND id <= top)) INTO newest
        FROM unnest(string_to_array(clauses[clause], '|')) AS asked;
        EXIT WHEN newest IS NULL;
        agreed := CASE WHEN newest = top THEN agreed + 1 ELSE 1 END;
        top := newest;
        IF agreed = cardinality(clauses) THEN
            matches := matches || top;
            top := top - 1;
            agreed := 0;
        END IF;
    END LOOP;
    RETURN matches;
END $$;
