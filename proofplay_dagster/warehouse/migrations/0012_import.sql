-- Parts must merge, or a large network's day passes ClickHouse's limit of 3,000. Merging beyond 256 MiB would
-- only copy bytes that are never read together, so parts that large do not count toward the limit.
ALTER TABLE raw_uploads
MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 268435456, max_avg_part_size_for_too_many_parts = 67108864;

ALTER TABLE staged_lines
MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 268435456, max_avg_part_size_for_too_many_parts = 67108864;

ALTER TABLE raw_batches
ADD COLUMN IF NOT EXISTS fingerprints Map(Int32, UInt64)
    COMMENT 'By partition of Kafka, a hash of the record before the next offset, or 0 if that was a hole',
COMMENT COLUMN incident '`topic_recreated`, `broker_restored`, `warehouse_behind`, `server_clock`, or empty';

-- One upload that was stamped by a wrong clock would keep every "as of" in the future.
ALTER TABLE raw_batches
UPDATE last_received_at = stored_at, first_received_at = least(first_received_at, stored_at)
WHERE last_received_at > stored_at + INTERVAL 1 DAY
SETTINGS mutations_sync = 2;

ALTER TABLE set_aside_lines
ADD COLUMN IF NOT EXISTS line_count UInt32 DEFAULT 1
    COMMENT 'More than 1 only in a row without text, which counts unreadable lines past a screen''s daily allowance',
ADD COLUMN IF NOT EXISTS headers Map(LowCardinality(String), String)
    COMMENT 'As in raw_uploads, for an upload that is set aside whole';

CREATE OR REPLACE VIEW open_set_aside_lines AS
WITH (SELECT max(batch) FROM loaded_batches) AS loaded
SELECT * FROM set_aside_lines
WHERE batch <= loaded AND (batch, upload, line_number) NOT IN (
    SELECT from_batch, upload, line_number FROM reprocessed_lines WHERE batch <= loaded
);

-- The range of seq that each boot has on each day. It tells which days of line_spans to search for a
-- conflict. What an interrupted attempt leaves here only widens a range, so nothing is ever deleted.
CREATE TABLE IF NOT EXISTS boot_days (
    boot       UInt64 COMMENT 'One run of the agent on the screen',
    screen_id  LowCardinality(String) COMMENT 'The screen',
    day        UInt32 COMMENT 'Unix days of the starts',
    first_seq  SimpleAggregateFunction(min, UInt64) COMMENT 'The lowest seq',
    last_seq   SimpleAggregateFunction(max, UInt64) COMMENT 'The highest seq',
    last_batch SimpleAggregateFunction(max, UInt32) COMMENT 'The latest batch that added to it',
    INDEX by_batch last_batch TYPE minmax GRANULARITY 1
) ENGINE = AggregatingMergeTree
PARTITION BY intDiv(day, 32)
ORDER BY (day, screen_id, boot)
SETTINGS $durable;

CREATE MATERIALIZED VIEW IF NOT EXISTS boot_days_feed TO boot_days AS
SELECT boot, screen_id, toUInt32(intDiv(hour, 24)) AS day, first_seq, last_seq, batch AS last_batch FROM line_spans;

INSERT INTO boot_days (boot, screen_id, day, first_seq, last_seq, last_batch)
SELECT boot, screen_id, intDiv(hour, 24) AS day, min(first_seq), max(last_seq), max(batch)
FROM line_spans
WHERE batch >= (SELECT min(batch) FROM raw_batches WHERE last_received_at >= now() - INTERVAL 70 DAY)
GROUP BY boot, screen_id, day;
