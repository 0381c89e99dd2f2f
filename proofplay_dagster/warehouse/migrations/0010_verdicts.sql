-- The summaries gain the item, the impressions and the version of the rules.
--
-- A SummingMergeTree cannot be told to sum another column, so the table is copied and then exchanged.
-- If this file runs again, it makes the same copy again. Days that rule 1 summarized keep their sums, with
-- item 1 and their screens' audiences, until the next refresh recalculates them.

ALTER TABLE plays ADD COLUMN IF NOT EXISTS audience Nullable(Decimal(18, 6))
    COMMENT 'The impressions that an imported log gave for this play' CODEC(ZSTD(1));

ALTER TABLE order_days ADD COLUMN IF NOT EXISTS item UInt64 DEFAULT 1 AFTER order_id;

ALTER TABLE rollup_marks ADD COLUMN IF NOT EXISTS rules UInt8 DEFAULT 1 COMMENT 'The rules that had judged the summaries';

-- These spans were checked with a wider tolerance than rule 2 gives to a short airing.
ALTER TABLE line_spans UPDATE crowded = true WHERE NOT crowded SETTINGS mutations_sync = 2;

ALTER TABLE summaries
    ADD COLUMN IF NOT EXISTS rules UInt8 DEFAULT 1,
    ADD COLUMN IF NOT EXISTS item UInt64,
    ADD COLUMN IF NOT EXISTS frozen_ms Int64,
    ADD COLUMN IF NOT EXISTS impressions Decimal(38, 6),
    ADD COLUMN IF NOT EXISTS default_audience_plays Int64;

DROP TABLE IF EXISTS summaries_copy SYNC SETTINGS max_table_size_to_drop = 0;

CREATE TABLE IF NOT EXISTS summaries_copy (
    day                    Date COMMENT 'In the network''s time zone',
    edition                UInt32 COMMENT 'The build of the day. Each recalculation makes a new one',
    rules                  UInt8 DEFAULT 1 COMMENT 'The version of the rules that judged the airings',
    grain                  Enum8('mark' = 0, 'daily_delivery' = 1, 'order_windows' = 2, 'screen_windows' = 3),
    order_id               LowCardinality(String) COMMENT 'Empty for house content',
    item                   UInt64 COMMENT 'The order''s item that took the airings, or came nearest to it. 0 if none was in flight',
    screen_id              LowCardinality(String) COMMENT 'The screen',
    window                 DateTime('UTC') COMMENT 'Start of the 10 minutes in which the airings started',
    content_id             LowCardinality(String) COMMENT 'What was shown',
    reason                 Enum8('billable' = 0, 'house' = 1, 'partial' = 2, 'unknown_order' = 3, 'unknown_screen' = 4,
                                 'outside_flight' = 5, 'not_booked' = 6, 'closed_hours' = 7, 'short' = 8, 'overlap' = 9,
                                 'outside_daypart' = 10, 'wrong_creative' = 11, 'voided' = 12)
                           COMMENT '`billable`, or why not',
    batch                  UInt32 COMMENT 'Of a watermark: the last batch counted',
    catalog_version        UInt32 COMMENT 'Of a watermark: the catalogue that judged the airings',
    plays                  Int64 COMMENT 'Airings. Of a watermark: 1',
    airtime_ms             Int64 COMMENT 'The sum of their durations. The three views leave frozen_ms out of it',
    frozen_ms              Int64 COMMENT 'The time for which frozen spots ran past their length',
    impressions            Decimal(38, 6) COMMENT 'The sum of their audiences. House content has none',
    default_audience_plays Int64 COMMENT 'The airings for which no audience was known, so that each counts as 1'
) ENGINE = SummingMergeTree((plays, airtime_ms, frozen_ms, impressions, default_audience_plays))
PARTITION BY (day, edition)
PRIMARY KEY (grain, order_id, screen_id)  -- A proof reads one order, and occupancy one screen.
ORDER BY (grain, order_id, screen_id, window, content_id, reason, item, batch, catalog_version)
SETTINGS $durable;

INSERT INTO summaries_copy
SELECT
    day, edition, rules, grain, order_id,
    if(rules = 1, toUInt64(order_id != '' AND reason NOT IN ('unknown_order', 'outside_flight')), old.item),
    screen_id, window, content_id, reason, batch, catalog_version, plays, airtime_ms, frozen_ms,
    if(rules = 1 AND grain = 'daily_delivery' AND order_id != '', toDecimal128(if(s.id = '', 1, s.audience), 6) * plays, old.impressions),
    default_audience_plays
FROM summaries AS old
LEFT JOIN (
    SELECT screen_id AS id, first_day, last_day, audience
    FROM screen_terms(version = (SELECT toUInt32(max(version)) FROM catalog_versions))
) AS s ON old.screen_id = s.id AND old.day >= s.first_day AND old.day <= s.last_day
SETTINGS max_partitions_per_insert_block = 0;

EXCHANGE TABLES summaries AND summaries_copy;

DROP TABLE IF EXISTS summaries_copy SYNC SETTINGS max_table_size_to_drop = 0;

-- Each day's watermark.
CREATE OR REPLACE VIEW summary_marks AS
SELECT day, latest.1 AS edition, latest.2 AS batch, latest.3 AS catalog_version, latest.4 AS rules
FROM (SELECT day, max((edition, batch, catalog_version, rules)) AS latest FROM summaries WHERE grain = 'mark' GROUP BY day);

CREATE OR REPLACE VIEW current_summaries AS
SELECT * FROM summaries WHERE (day, edition) IN (SELECT day, edition FROM summary_marks);

CREATE OR REPLACE VIEW daily_delivery AS
SELECT
    day, order_id, screen_id, content_id, reason, plays, s.airtime_ms - frozen_ms AS airtime_ms,
    item, frozen_ms, impressions, default_audience_plays
FROM current_summaries AS s WHERE grain = 'daily_delivery';

-- Rule 1 kept no impressions by window, and they cannot be worked out from its sums.
CREATE OR REPLACE VIEW order_windows AS
SELECT
    day, order_id, window, content_id, reason, plays, s.airtime_ms - frozen_ms AS airtime_ms,
    item, frozen_ms, if(rules = 1, NULL, s.impressions) AS impressions
FROM current_summaries AS s WHERE grain = 'order_windows';

CREATE OR REPLACE VIEW screen_windows AS
SELECT day, screen_id, window, reason, plays, s.airtime_ms - frozen_ms AS airtime_ms, frozen_ms
FROM current_summaries AS s WHERE grain = 'screen_windows';
