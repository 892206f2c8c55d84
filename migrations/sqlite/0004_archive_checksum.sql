-- Of the stream and the body, so that damage is refused when it is read. Null in rows from before.
ALTER TABLE archive ADD COLUMN checksum INTEGER;
