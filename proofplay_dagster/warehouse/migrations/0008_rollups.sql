-- The summaries, added up further and set against the catalogue, so that a month of the whole network
-- is quick to read. They hold nothing of their own, and no invoice rests on them.
--
-- A refresh writes a new generation of a day to the three tables, and then its mark. Only that
-- generation counts. A reader works out from the summaries whatever has changed since the mark.

CREATE TABLE IF NOT EXISTS rollup_marks (
    day             Date COMMENT 'In the network''s time zone',
    generation      UInt64 COMMENT 'The rows that count',
    edition         UInt32 COMMENT 'Of the summaries that they were made from',
    batch           UInt32 COMMENT 'The last batch that those had counted',
    judged_by       UInt32 COMMENT 'The catalogue that had judged those',
    catalog_version UInt32 COMMENT 'The catalogue of the hours, places and audiences',
    marked_at       DateTime('UTC') DEFAULT now() COMMENT 'Earlier generations are dropped a while after this'
) ENGINE = ReplacingMergeTree(generation) ORDER BY day SETTINGS $durable;

CREATE TABLE IF NOT EXISTS order_days (
    day         Date,
    generation  UInt64,
    order_id    String,
    plays       Int64 COMMENT 'Billable',
    impressions Decimal(38, 6)
) ENGINE = MergeTree PARTITION BY (day, generation) ORDER BY order_id SETTINGS $durable;

-- Open time depends on the clock until the day is over, so the hours are kept rather than their sum.
CREATE TABLE IF NOT EXISTS screen_days (
    day             Date,
    generation      UInt64,
    screen_id       LowCardinality(String),
    listed          Bool COMMENT 'False for a screen that aired, but that the catalogue lacks on the day',
    venue           LowCardinality(String),
    venue_type      LowCardinality(String),
    city            LowCardinality(String),
    start_ms        Int64 COMMENT 'Of the day',
    opens_ms        Array(Int64),
    closes_ms       Array(Int64),
    paid            Int64 COMMENT 'Milliseconds, as are the next four',
    house           Int64,
    unbilled        Int64,
    overlap         Int64,
    closed          Int64 COMMENT 'Aired outside the hours',
    airings         Int64,
    hourly_paid     Array(Int64) COMMENT 'For each of the day''s hours, from its start',
    hourly_house    Array(Int64),
    hourly_unbilled Array(Int64),
    hourly_overlap  Array(Int64),
    hourly_closed   Array(Int64),
    hourly_airings  Array(Int64)
) ENGINE = MergeTree PARTITION BY (day, generation)
ORDER BY (city, venue, screen_id)  -- One venue's hours are a granule a day.
SETTINGS $durable, index_granularity = 512, min_bytes_for_wide_part = 1000000;

-- The occupancy of each hour as it will stand once the day is over.
CREATE TABLE IF NOT EXISTS city_hours (
    day              Date,
    generation       UInt64,
    city             String,
    slot             UInt8 COMMENT 'Hours from the day''s start',
    open_ms          Int64,
    paid_ms          Int64,
    house_ms         Int64,
    unbilled_ms      Int64,
    empty_ms         Int64,
    excess_ms        Int64,
    overlap_ms       Int64,
    outside_hours_ms Int64,
    sold_ms          Int64,
    plays            Int64
) ENGINE = MergeTree PARTITION BY (day, generation) ORDER BY city SETTINGS $durable;
