-- The path of a line: raw_uploads -> staged_lines or set_aside_lines -> plays or screen_events.
--
-- Every row carries the number of its batch. A step's rows count only once its ledger
-- (raw_batches, staged_batches, loaded_batches) has that number, and a step that starts again first
-- deletes what its earlier attempt left. So a batch number fixes a set of lines for good.

CREATE TABLE IF NOT EXISTS raw_uploads (
    batch          UInt32 COMMENT 'The import batch',
    upload         UInt32 COMMENT 'Place in the batch, in order of arrival, from 0',
    source         LowCardinality(String) COMMENT '`player`, or the kind of file that was imported',
    origin         String COMMENT 'Where it came from: for Kafka, `partition:offset`',
    screen_id      String COMMENT 'The screen of its token, or empty for a message that the endpoint did not write',
    received_at    DateTime64(3, 'UTC') COMMENT 'The endpoint''s clock',
    headers        Map(LowCardinality(String), String) COMMENT 'The player''s version, clock and backlog, if it sent them',
    gzipped        Bool COMMENT 'Whether the body is compressed',
    body           String COMMENT 'The bytes as sent' CODEC(NONE)
) ENGINE = MergeTree
PARTITION BY toDate(received_at)  -- Dropped a day at a time, once carried on.
ORDER BY (batch, upload)          -- Read a batch at a time.
-- Merging large parts would only copy bytes that are never read together.
SETTINGS $durable, max_bytes_to_merge_at_max_space_in_pool = 8388608, auto_statistics_types = '',
    min_bytes_for_wide_part = 1073741824;

CREATE TABLE IF NOT EXISTS raw_batches (
    batch             UInt32,
    uploads           UInt32,
    first_received_at DateTime64(3, 'UTC'),
    last_received_at  DateTime64(3, 'UTC'),
    topic_id          String COMMENT 'Kafka''s id of the topic, `rabbitmq`, or empty for a batch that no broker brought',
    next_offsets      Map(Int32, Int64) COMMENT 'By partition of Kafka, where the next batch starts',
    holes             Array(Tuple(partition Int32, first_offset Int64, last_offset Int64))
                      COMMENT 'Offsets that the broker dropped before they were read',
    incident          LowCardinality(String)
                      COMMENT '`topic_recreated`, or `warehouse_behind` when it reads again what it had confirmed',
    stored_at         DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = MergeTree ORDER BY batch SETTINGS $durable;

-- A row holds a stretch of lines with consecutive seq, and once what they share. That halves the cost
-- of writing them. The view `stage` has a row for each line.
CREATE TABLE IF NOT EXISTS staged_lines (
    batch           UInt32 COMMENT 'The import batch',
    hour            UInt32 COMMENT 'Unix hours of the starts',
    screen_id       LowCardinality(String) COMMENT 'The screen',
    boot            UInt64 COMMENT 'One run of the agent on the screen',
    first_seq       UInt64 COMMENT 'The first line''s place in the boot',
    type            LowCardinality(String) COMMENT 'The type of airing or event',
    clock_offset_ms Int64 COMMENT 'What the server added to the starts as sent',
    source          LowCardinality(String) COMMENT 'As in raw_uploads',
    received_at     DateTime64(3, 'UTC') COMMENT 'The endpoint''s clock',
    received_on     Date COMMENT 'The UTC day of the batch''s last upload',
    starts_ms       Array(UInt32) COMMENT 'Of each line, from the hour' CODEC(NONE),
    durations_ms    Array(UInt32) COMMENT 'From a monotonic clock' CODEC(LZ4),
    order_ids       Array(LowCardinality(String)) COMMENT 'Empty for house content and events' CODEC(LZ4),
    content_ids     Array(LowCardinality(String)) COMMENT 'What was shown' CODEC(LZ4),
    uuids           Array(UUID) COMMENT 'Made on the player' CODEC(LZ4)
) ENGINE = MergeTree
PARTITION BY received_on  -- Dropped a day at a time, once carried on. A batch is here whole or not at all.
ORDER BY (batch, hour, screen_id)  -- line_spans names the batch, hour and screen to look in.
SETTINGS $durable, max_bytes_to_merge_at_max_space_in_pool = 8388608, auto_statistics_types = '',
    min_bytes_for_wide_part = 1073741824, index_granularity = 256;

CREATE VIEW IF NOT EXISTS stage AS
SELECT
    hour, screen_id, fromUnixTimestamp64Milli(toInt64(hour) * 3600000 + start_ms, 'UTC') AS started_at,
    boot, toUInt64(first_seq + place - 1) AS seq, type, order_id, content_id, duration_ms, clock_offset_ms, uuid,
    source, received_at, batch
FROM staged_lines
ARRAY JOIN
    arrayEnumerate(starts_ms) AS place, starts_ms AS start_ms, durations_ms AS duration_ms,
    order_ids AS order_id, content_ids AS content_id, uuids AS uuid;

CREATE TABLE IF NOT EXISTS set_aside_lines (
    batch       UInt32 COMMENT 'The import batch',
    upload      UInt32 COMMENT 'With the batch, its row of raw_uploads',
    line_number UInt32 COMMENT 'In the upload, from 1, or 0 for a whole message that could not be read',
    origin      LowCardinality(String) COMMENT 'As in raw_uploads, which is kept for less long',
    source      LowCardinality(String) COMMENT 'As in raw_uploads',
    screen_id   LowCardinality(String) COMMENT 'The screen of the upload''s token',
    received_at DateTime64(3, 'UTC') COMMENT 'The endpoint''s clock',
    reason      LowCardinality(String) COMMENT 'Why it was not accepted',
    boot        Nullable(UInt64) COMMENT 'Set if it has nine fields, the right screen and readable numbers',
    seq         Nullable(UInt64) COMMENT 'Likewise',
    reading     LowCardinality(String) COMMENT 'For a row of a file, the zone and options of its import',
    text        String COMMENT 'The bytes as sent' CODEC(ZSTD(1))
) ENGINE = MergeTree
PARTITION BY toYYYYMM(received_at)
ORDER BY (batch, upload, line_number)
SETTINGS $durable;

-- Set-aside lines that a later batch has taken in again. Whatever it made of them stands in their place.
CREATE TABLE IF NOT EXISTS reprocessed_lines (
    batch       UInt32 COMMENT 'The later batch',
    from_batch  UInt32,
    upload      UInt32,
    line_number UInt32
) ENGINE = MergeTree ORDER BY (from_batch, upload, line_number) SETTINGS $durable;

-- A run of consecutive seq that one batch accepted from one boot within one hour. A hundredth the
-- size of the lines, it tells where a duplicate could be, what a refresh must read, and what is missing.
CREATE TABLE IF NOT EXISTS line_spans (
    hour           UInt32 COMMENT 'Unix hours',
    screen_id      LowCardinality(String),
    batch          UInt32,
    boot           UInt64,
    first_seq      UInt64,
    last_seq       UInt64,
    first_start_ms Int64,
    last_start_ms  Int64,
    last_end_ms    Int64 COMMENT 'The latest end of its lines',
    airings        UInt32,
    source         LowCardinality(String) COMMENT 'As in raw_uploads',
    crowded        Bool COMMENT 'False if its airings cannot overlap each other or any accepted before them',
    INDEX by_batch batch TYPE minmax GRANULARITY 1
) ENGINE = MergeTree
PARTITION BY intDiv(hour, 24)  -- Late lines make new parts, which the index tells from the old.
ORDER BY (hour, screen_id)
SETTINGS $durable;

-- What is known of a player's clock for a range of lines. The range of starts keeps it from the
-- lines of another player that reuses the boot number.
CREATE TABLE IF NOT EXISTS clock_corrections (
    screen_id      String,
    boot           UInt64,
    first_seq      UInt64,
    last_seq       UInt64,
    first_start_ms Int64 COMMENT 'As sent',
    last_start_ms  Int64,
    kind           LowCardinality(String)
                   COMMENT '`corrected` by the server, held as `wrong_clock` or `unverified_clock`, or `corrected_by_player` before sending',
    offset_ms      Int64,
    author         String COMMENT 'Empty when it follows from an upload''s headers',
    batch          UInt32 COMMENT 'The first batch that it applies to',
    upload         UInt32 COMMENT 'With the batch, the order of precedence'
) ENGINE = MergeTree ORDER BY (screen_id, boot) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS staged_batches (
    batch      UInt32,
    received   UInt64,
    accepted   UInt64,
    duplicates UInt64,
    set_aside  UInt64,
    staged_at  DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = MergeTree ORDER BY batch SETTINGS $durable;

-- The importer lets no line in twice, so readers need no FINAL and the first copy stands.
CREATE TABLE IF NOT EXISTS plays (
    hour            UInt32 COMMENT 'Unix hours of the start',
    screen_id       LowCardinality(String) COMMENT 'The screen',
    started_at      DateTime64(3, 'UTC') COMMENT 'The player''s clock, plus any correction' CODEC(Delta, ZSTD(1)),
    boot            UInt64 COMMENT 'One run of the agent on the screen' CODEC(ZSTD(1)),
    seq             UInt64 COMMENT 'Place in the boot, from 1' CODEC(Delta, ZSTD(1)),
    type            LowCardinality(String) COMMENT '`play` or `partial`',
    order_id        LowCardinality(String) COMMENT 'Empty for house content' CODEC(ZSTD(1)),
    content_id      LowCardinality(String) COMMENT 'What was shown' CODEC(ZSTD(1)),
    duration_ms     UInt32 COMMENT 'From a monotonic clock' CODEC(ZSTD(1)),
    clock_offset_ms Int64 COMMENT 'What the server added to the start as sent',
    uuid            UUID COMMENT 'Made on the player, and zero a month after receipt' CODEC(ZSTD(1))
                    TTL toDateTime(received_at) + INTERVAL 1 MONTH,
    source          LowCardinality(String) COMMENT 'As in raw_uploads',
    received_at     DateTime64(3, 'UTC') COMMENT 'The endpoint''s clock' CODEC(ZSTD(1)),
    batch           UInt32 COMMENT 'The import batch that accepted it' CODEC(ZSTD(1)),
    INDEX by_batch batch TYPE minmax GRANULARITY 64  -- Coarse, since every import reads all of it.
) ENGINE = ReplacingMergeTree
PARTITION BY intDiv(hour, 24)
-- The hour first, so that new lines stay together; then the screen, whose airings are judged in
-- order of start, boot and seq. The whole key is the line's identity.
PRIMARY KEY (hour, screen_id)
ORDER BY (hour, screen_id, started_at, boot, seq, clock_offset_ms)
-- Every read goes by the key, so column statistics would only slow each insert. A merge costs as much as
-- the insert did, so young parts wait until there are twenty and not five: a line is rewritten half as often.
-- Blocks of four times the usual size save an eighth of the disk.
SETTINGS $durable, auto_statistics_types = '', merge_selector_base = 20, min_compress_block_size = 262144;

CREATE TABLE IF NOT EXISTS screen_events (
    hour            UInt32 COMMENT 'Unix hours of the start',
    screen_id       LowCardinality(String) COMMENT 'The screen',
    started_at      DateTime64(3, 'UTC') COMMENT 'The player''s clock, plus any correction' CODEC(Delta, ZSTD(1)),
    boot            UInt64 COMMENT 'One run of the agent on the screen' CODEC(ZSTD(1)),
    seq             UInt64 COMMENT 'Place in the boot, from 1' CODEC(Delta, ZSTD(1)),
    type            LowCardinality(String)
                    COMMENT 'The event, or `renumbered` for a duplicate that came under a new boot or seq',
    duration_ms     UInt32 COMMENT 'From a monotonic clock' CODEC(ZSTD(1)),
    clock_offset_ms Int64 COMMENT 'What the server added to the start as sent',
    uuid            UUID COMMENT 'Made on the player, and zero a month after receipt' CODEC(ZSTD(1))
                    TTL toDateTime(received_at) + INTERVAL 1 MONTH,
    source          LowCardinality(String) COMMENT 'As in raw_uploads',
    received_at     DateTime64(3, 'UTC') COMMENT 'The endpoint''s clock' CODEC(ZSTD(1)),
    batch           UInt32 COMMENT 'The import batch that accepted it' CODEC(ZSTD(1)),
    INDEX by_batch batch TYPE minmax GRANULARITY 1
) ENGINE = ReplacingMergeTree
PARTITION BY toYYYYMM(started_at)
PRIMARY KEY (hour, screen_id)  -- As plays.
ORDER BY (hour, screen_id, started_at, boot, seq, clock_offset_ms)
SETTINGS $durable;

CREATE TABLE IF NOT EXISTS loaded_batches (
    batch     UInt32,
    plays     UInt64,
    events    UInt64,
    days      Array(Date) COMMENT 'The network days whose summaries it changes',
    loaded_at DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = MergeTree ORDER BY batch SETTINGS $durable;

CREATE VIEW IF NOT EXISTS open_set_aside_lines AS
WITH (SELECT max(batch) FROM loaded_batches) AS loaded
SELECT * FROM set_aside_lines
WHERE batch <= loaded AND (batch, upload, line_number) NOT IN (
    SELECT from_batch, upload, line_number FROM reprocessed_lines WHERE batch <= loaded
);
