-- Other systems' logs have local times. Read in a second zone, every play would shift and count again.
CREATE TABLE IF NOT EXISTS source_zones (
    screen_id String,
    timezone  String COMMENT 'The zone in which its logs were first imported'
) ENGINE = MergeTree ORDER BY screen_id SETTINGS $durable;

-- A set-aside row outlives its raw upload, and must be read the same when it is reprocessed.
ALTER TABLE set_aside_lines ADD COLUMN IF NOT EXISTS
    reading LowCardinality(String) COMMENT 'For a row of a file, the zone and options of its import';

-- A view keeps the columns that it was made with.
CREATE OR REPLACE VIEW open_set_aside_lines AS
WITH (SELECT max(batch) FROM loaded_batches) AS loaded
SELECT * FROM set_aside_lines
WHERE batch <= loaded AND (batch, upload, line_number) NOT IN (
    SELECT from_batch, upload, line_number FROM reprocessed_lines WHERE batch <= loaded
);
