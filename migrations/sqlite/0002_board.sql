-- Whose turn it was, and on which card. Null for a card.
ALTER TABLE archive ADD COLUMN agent TEXT;
ALTER TABLE archive ADD COLUMN card INTEGER;
UPDATE archive SET agent = body ->> '$.report.agent', card = CAST(substr(body ->> '$.report.card', 2) AS INTEGER)
WHERE shelf = 'turn' AND json_valid(body);

CREATE INDEX archive_by_agent ON archive (stream, agent, id) WHERE agent IS NOT NULL;
CREATE INDEX archive_by_card ON archive (stream, card, id) WHERE card IS NOT NULL;
CREATE INDEX archive_done ON archive (stream, revision) WHERE shelf = 'done';

-- Streams whose log failed verification at a place that their snapshot covers, where a start would not look.
CREATE TABLE damage (
    stream TEXT NOT NULL PRIMARY KEY,
    cause  TEXT NOT NULL
) STRICT;

-- A goal's state now also sums its turns by their verdict, which only a replay can fill in.
DELETE FROM snapshots;
