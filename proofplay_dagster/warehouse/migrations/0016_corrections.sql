-- Corrections: entries that void lines, change their clock offset, dismiss set-aside lines, or withdraw another.
-- Each takes a batch number and counts once `loaded_batches` has it, so "as of batch N" fixes it for good.

CREATE TABLE IF NOT EXISTS corrections (
    number     UInt32 COMMENT 'From 1',
    kind       LowCardinality(String) COMMENT '`void_lines`, `void_import`, `clock_offset`, `dismissal` or `withdrawal`',
    screen_id  Nullable(String) COMMENT 'The screen that was named',
    boot       Nullable(UInt64) COMMENT 'The boot that was named',
    first_day  Nullable(Date) COMMENT 'The first day that was named',
    last_day   Nullable(Date) COMMENT 'The last day that was named',
    import_id  Nullable(UInt32) COMMENT 'The import that it voids',
    offset_ms  Nullable(Int64) COMMENT 'The new clock offset',
    withdraws  Nullable(UInt32) COMMENT 'The correction that it takes back',
    lines      UInt64 COMMENT 'The lines that it covered when it was made',
    author     String COMMENT 'The user',
    reason     String COMMENT 'Why, in the author''s words',
    made_at    DateTime64(3, 'UTC') DEFAULT now64(3),
    batch      UInt32 COMMENT 'Its own batch, which has no uploads',
    last_batch UInt32 COMMENT 'The batches after its own, up to this one, hold the lines that it brought in again'
) ENGINE = MergeTree ORDER BY number SETTINGS $durable;

-- A line is voided if it is within every range of a row whose correction stands.
CREATE TABLE IF NOT EXISTS voids (
    correction      UInt32 COMMENT 'Its number',
    batch           UInt32 COMMENT 'The correction''s batch',
    screen_id       String COMMENT 'Empty for all the lines of `first_batch`',
    first_boot      UInt64,
    last_boot       UInt64,
    start_ms        Int64 COMMENT 'Of the lines'' starts',
    end_ms          Int64 COMMENT 'The first instant after them',
    first_batch     UInt32 COMMENT 'Of the batches that accepted the lines',
    last_batch      UInt32,
    first_offset_ms Int64 COMMENT 'Of the lines'' clock offsets',
    last_offset_ms  Int64,
    forgets         Bool COMMENT 'Whether a later copy of such a line is new, and not a duplicate'
) ENGINE = MergeTree ORDER BY correction SETTINGS $durable;

CREATE TABLE IF NOT EXISTS corrected_days (
    batch     UInt32 COMMENT 'The correction''s batch',
    day       Date COMMENT 'A network day on which it may change a verdict or a gap',
    screen_id String COMMENT 'The screen'
) ENGINE = MergeTree ORDER BY (batch, day) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS dismissed_lines (
    batch       UInt32 COMMENT 'The correction''s batch',
    from_batch  UInt32 COMMENT 'With the upload and the line number, its row of set_aside_lines',
    upload      UInt32,
    line_number UInt32
) ENGINE = MergeTree ORDER BY (from_batch, upload, line_number) SETTINGS $durable;

-- A line that is imported anew has the key of its voided copy, and a merge would keep only one of the two.
-- A key can only be extended by a new column, which gets its expression afterwards.
ALTER TABLE plays ADD COLUMN IF NOT EXISTS key_batch UInt32 COMMENT 'The batch again, for the sorting key' CODEC(ZSTD(1)),
    MODIFY ORDER BY (hour, screen_id, started_at, boot, seq, clock_offset_ms, key_batch);

ALTER TABLE plays MODIFY COLUMN key_batch MATERIALIZED batch;

ALTER TABLE screen_events ADD COLUMN IF NOT EXISTS key_batch UInt32 COMMENT 'The batch again, for the sorting key' CODEC(ZSTD(1)),
    MODIFY ORDER BY (hour, screen_id, started_at, boot, seq, clock_offset_ms, key_batch);

ALTER TABLE screen_events MODIFY COLUMN key_batch MATERIALIZED batch;

CREATE OR REPLACE VIEW standing_corrections AS
WITH (SELECT max(batch) FROM loaded_batches) AS loaded
SELECT * FROM corrections
WHERE batch <= loaded AND number NOT IN (SELECT assumeNotNull(withdraws) FROM corrections WHERE batch <= loaded);

CREATE OR REPLACE VIEW voided_batches AS
SELECT first_batch AS batch FROM voids WHERE screen_id = '' AND correction IN (SELECT number FROM standing_corrections);

-- The set-aside lines that nothing has replaced or taken back, dismissed or not. What a correction's own
-- batches set aside is left out, as its first copies are here already.
CREATE OR REPLACE VIEW standing_set_aside_lines AS
WITH (SELECT max(batch) FROM loaded_batches) AS loaded
SELECT * FROM set_aside_lines
WHERE batch <= loaded
    AND batch NOT IN (SELECT batch FROM voided_batches UNION ALL SELECT arrayJoin(range(batch, toUInt32(last_batch + 1))) FROM corrections)
    AND (batch, upload, line_number) NOT IN (
        SELECT from_batch, upload, line_number FROM reprocessed_lines
        WHERE batch <= loaded AND batch NOT IN (SELECT batch FROM voided_batches)
    );

CREATE OR REPLACE VIEW dismissed_set_aside_lines AS
SELECT * FROM standing_set_aside_lines
WHERE (batch, upload, line_number) IN (
    SELECT from_batch, upload, line_number FROM dismissed_lines WHERE batch IN (SELECT batch FROM standing_corrections)
);

CREATE OR REPLACE VIEW open_set_aside_lines AS
SELECT * FROM standing_set_aside_lines
WHERE (batch, upload, line_number) NOT IN (
    SELECT from_batch, upload, line_number FROM dismissed_lines WHERE batch IN (SELECT batch FROM standing_corrections)
);

-- Voided airings are summed in `summaries`, so that the books balance. The three views leave them out.
CREATE OR REPLACE VIEW daily_delivery AS
SELECT
    day, order_id, screen_id, content_id, reason, plays, s.airtime_ms - frozen_ms AS airtime_ms,
    item, frozen_ms, impressions, default_audience_plays
FROM current_summaries AS s WHERE grain = 'daily_delivery' AND reason != 'voided';

CREATE OR REPLACE VIEW order_windows AS
SELECT
    day, order_id, window, content_id, reason, plays, s.airtime_ms - frozen_ms AS airtime_ms,
    item, frozen_ms, if(rules = 1, NULL, s.impressions) AS impressions
FROM current_summaries AS s WHERE grain = 'order_windows' AND reason != 'voided';

CREATE OR REPLACE VIEW screen_windows AS
SELECT day, screen_id, window, reason, plays, s.airtime_ms - frozen_ms AS airtime_ms, frozen_ms
FROM current_summaries AS s WHERE grain = 'screen_windows' AND reason != 'voided';
