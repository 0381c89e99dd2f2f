-- The three summaries share a table, so that one atomic insert changes them all, together with the
-- `mark` row that says what they now reflect. A refresh inserts differences, which merges add up.
-- A recalculation writes a new edition of the day, and its mark last.
--
-- Read them through the views, and always sum: a key may stand in several rows, some negative.

CREATE TABLE IF NOT EXISTS summaries (
    day             Date COMMENT 'In the network''s time zone',
    edition         UInt32,
    grain           Enum8('mark' = 0, 'daily_delivery' = 1, 'order_windows' = 2, 'screen_windows' = 3),
    order_id        LowCardinality(String) COMMENT 'Empty for house content',
    screen_id       LowCardinality(String) COMMENT 'The screen',
    window          DateTime('UTC') COMMENT 'Start of the 10 minutes in which the airings started',
    content_id      LowCardinality(String) COMMENT 'What was shown',
    reason          Enum8('billable' = 0, 'house' = 1, 'partial' = 2, 'unknown_order' = 3, 'unknown_screen' = 4,
                          'outside_flight' = 5, 'not_booked' = 6, 'closed_hours' = 7, 'short' = 8, 'overlap' = 9)
                    COMMENT '`billable`, or why not',
    batch           UInt32 COMMENT 'Of a mark: the last batch counted',
    catalog_version UInt32 COMMENT 'Of a mark: the catalogue that judged the airings',
    plays           Int64 COMMENT 'Airings. Of a mark: 1',
    airtime_ms      Int64 COMMENT 'The sum of their durations'
) ENGINE = SummingMergeTree((plays, airtime_ms))
PARTITION BY (day, edition)
PRIMARY KEY (grain, order_id, screen_id)  -- A proof reads one order, and occupancy one screen.
ORDER BY (grain, order_id, screen_id, window, content_id, reason, batch, catalog_version)
SETTINGS $durable;

-- What each day's summaries reflect.
CREATE VIEW IF NOT EXISTS summary_marks AS
SELECT day, latest.1 AS edition, latest.2 AS batch, latest.3 AS catalog_version
FROM (SELECT day, max((edition, batch, catalog_version)) AS latest FROM summaries WHERE grain = 'mark' GROUP BY day);

CREATE VIEW IF NOT EXISTS current_summaries AS
SELECT * FROM summaries WHERE (day, edition) IN (SELECT day, edition FROM summary_marks);

CREATE VIEW IF NOT EXISTS daily_delivery AS
SELECT day, order_id, screen_id, content_id, reason, plays, airtime_ms
FROM current_summaries WHERE grain = 'daily_delivery';

CREATE VIEW IF NOT EXISTS order_windows AS
SELECT day, order_id, window, content_id, reason, plays, airtime_ms
FROM current_summaries WHERE grain = 'order_windows';

CREATE VIEW IF NOT EXISTS screen_windows AS
SELECT day, screen_id, window, reason, plays, airtime_ms
FROM current_summaries WHERE grain = 'screen_windows';
