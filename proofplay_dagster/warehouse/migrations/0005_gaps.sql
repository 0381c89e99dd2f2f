-- The gap map, the digest of lines that it is traced from, and the `mark` that says what both reflect
-- share a table without partitions, so that one atomic insert changes them all. A row is taken back
-- by the same row with -1 copies. Read the view.

CREATE TABLE IF NOT EXISTS gap_entries (
    kind             LowCardinality(String)
                     COMMENT 'A kind of gap; a run of `aired`, `numbered` or `set_aside` lines; an `outage`; or the `mark`',
    day              UInt16 COMMENT 'Network days since 1970: of a run''s start, or of the line that ends a gap. 65535 if none has',
    screen_id        LowCardinality(String) COMMENT 'The screen',
    start_ms         Int64 COMMENT 'Unix milliseconds. A gap is not cut to opening hours here',
    end_ms           Int64 COMMENT 'Of the mark: every upload received before this is in the map',
    boot             UInt64 COMMENT 'One run of the agent on the screen',
    first_seq        UInt64 COMMENT 'The first seq that a run has, or that a gap lacks',
    last_seq         UInt64 COMMENT 'The last. Of the mark: the last batch in the map',
    lines            UInt64 COMMENT 'The airings of an `aired` run, or the lines that a gap lacks, if that is known',
    last_end_ms      Int64 COMMENT 'The end of a run''s last line by seq, or 0 if that one was a duplicate',
    shut_down        Bool COMMENT 'Whether a run ends with a shutdown, or a `dark` gap holds one',
    received_ms      Int64 COMMENT 'When a run''s first line came, or the line before a hole',
    last_received_ms Int64 COMMENT 'When a run''s last line came, or the line after a hole',
    copies           Int32 COMMENT '1, or -1 to take the row back',
    INDEX by_start (day, start_ms) TYPE minmax GRANULARITY 1,
    INDEX by_boot boot TYPE bloom_filter(0.001) GRANULARITY 1
) ENGINE = SummingMergeTree(copies)
PRIMARY KEY (kind, day, screen_id)  -- The day before the screen, so that a refresh reads no history.
ORDER BY (kind, day, screen_id, start_ms, end_ms, boot, first_seq, last_seq, lines, last_end_ms, shut_down, received_ms, last_received_ms)
SETTINGS $durable, index_granularity = 2048;

CREATE VIEW IF NOT EXISTS gap_map AS
SELECT * EXCEPT copies FROM gap_entries FINAL WHERE copies > 0;

-- Only ever added to, under the catalogue's lock. A row is written before its credit or its order,
-- and counts only while that stands.
CREATE TABLE IF NOT EXISTS make_goods (
    number     UInt64 COMMENT 'From 1',
    order_id   String COMMENT 'The order that fell short',
    units      UInt64 COMMENT 'The plays, or impressions for `cpm`, that it makes good',
    amount     Decimal(38, 2) COMMENT 'Of a credit',
    airtime    String COMMENT 'The make-good order, or empty for a credit',
    reason     String COMMENT 'As the advertiser reads it. A credit''s entry has the same',
    author     String,
    granted_at DateTime64(3, 'UTC'),
    -- A gap may shrink, split or change its kind, so what is compensated is a screen's time.
    screen_ids Array(String),
    starts_ms  Array(Int64),
    ends_ms    Array(Int64)
) ENGINE = MergeTree ORDER BY (order_id, number) SETTINGS $durable;
