-- Imports of files: who ran each, which batches are its, and what it fixed for later ones.

CREATE TABLE IF NOT EXISTS imports (
    import_id  UInt32 COMMENT 'From 1, written before any of its batches',
    author     String COMMENT 'The user, or `drop folder`',
    source     LowCardinality(String) COMMENT 'The kind of file',
    files      Array(String) COMMENT 'Every file that it was given, refused ones included' CODEC(ZSTD(1)),
    options    String COMMENT 'As JSON' CODEC(ZSTD(1)),
    started_at DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = MergeTree ORDER BY import_id SETTINGS $durable;

ALTER TABLE raw_batches ADD COLUMN IF NOT EXISTS
    import_id UInt32 COMMENT 'The import whose rows it holds, also when they are reprocessed, or 0';

-- Read in another zone or for another screen, the same rows would count again. Only the first import that
-- needs a tie writes it, so it must outlive that import while later ones have lines of the screen.
CREATE TABLE IF NOT EXISTS import_ties (
    kind      LowCardinality(String) COMMENT '`zone` of a screen''s logs, `cms_zone` of its rows in a CMS''s export, `frame_player` or `player_screen`',
    subject   String COMMENT 'The screen, which may be a Broadsign frame or player',
    value     String COMMENT 'The zone, the frame''s first player, or the player''s screen',
    import_id UInt32
) ENGINE = MergeTree ORDER BY (kind, subject) SETTINGS $durable;

-- A duplicate leaves no line, and raw_uploads expires. So an import's uploads that may have had
-- duplicates are kept here: they are the only record of those plays if the first copy is taken back.
CREATE TABLE IF NOT EXISTS import_copies (
    batch       UInt32,
    upload      UInt32,
    source      LowCardinality(String),
    origin      String,
    screen_id   String,
    received_at DateTime64(3, 'UTC'),
    headers     Map(LowCardinality(String), String),
    gzipped     Bool,
    body        String CODEC(NONE)
) ENGINE = MergeTree ORDER BY (batch, upload) SETTINGS $durable;

ALTER TABLE staged_lines ADD COLUMN IF NOT EXISTS
    audiences Array(Nullable(Decimal(18, 6))) COMMENT 'What an imported log gave for each line. Empty for a player''s' CODEC(LZ4);

CREATE OR REPLACE VIEW stage AS
SELECT
    hour, screen_id, fromUnixTimestamp64Milli(toInt64(hour) * 3600000 + start_ms, 'UTC') AS started_at,
    boot, toUInt64(first_seq + place - 1) AS seq, type, order_id, content_id, duration_ms, clock_offset_ms, uuid,
    source, received_at, batch, audiences[place] AS audience
FROM staged_lines
ARRAY JOIN
    arrayEnumerate(starts_ms) AS place, starts_ms AS start_ms, durations_ms AS duration_ms,
    order_ids AS order_id, content_ids AS content_id, uuids AS uuid;
