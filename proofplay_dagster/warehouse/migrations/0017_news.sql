-- Each screen's latest upload through the endpoint, which outlasts raw_uploads. What an interrupted batch
-- leaves here was received all the same, so nothing is ever deleted.
CREATE TABLE IF NOT EXISTS screen_contacts (
    screen_id   String COMMENT 'The screen of the upload''s token',
    received_at DateTime64(3, 'UTC') COMMENT 'The endpoint''s clock. Only a screen''s latest row counts',
    headers     Map(LowCardinality(String), String) COMMENT 'As in raw_uploads'
) ENGINE = ReplacingMergeTree(received_at) ORDER BY screen_id SETTINGS $durable;

-- An imported spool and reprocessed lines are no contact, and a receipt from the future would never be replaced.
CREATE MATERIALIZED VIEW IF NOT EXISTS screen_contacts_feed TO screen_contacts AS
SELECT screen_id, received_at, headers FROM raw_uploads
WHERE source = 'player' AND screen_id != '' AND NOT hasAny(mapKeys(headers), ['import', 'author'])
    AND received_at < now() + INTERVAL 1 DAY;

INSERT INTO screen_contacts (screen_id, received_at, headers)
SELECT screen_id, max(u.received_at), argMax(headers, u.received_at) FROM raw_uploads AS u
WHERE source = 'player' AND screen_id != '' AND u.received_at < now() + INTERVAL 1 DAY
    AND batch IN (SELECT batch FROM raw_batches WHERE topic_id != '')
GROUP BY screen_id;

CREATE TABLE IF NOT EXISTS subscriptions (
    number     UInt64 COMMENT 'From 1. The latest row for a mailing, order and address counts',
    mailing    LowCardinality(String) COMMENT '`morning_check` or `weekly_proof`',
    order_id   String COMMENT 'The order of a weekly proof',
    address    String COMMENT 'The recipient',
    language   LowCardinality(String) COMMENT '`pt` or `en`',
    is_active  Bool COMMENT 'False in a row that stops the mail',
    author     String COMMENT 'Who asked for it, or stopped it',
    entered_at DateTime64(3, 'UTC') COMMENT 'When they did'
) ENGINE = MergeTree ORDER BY number SETTINGS $durable;

CREATE TABLE IF NOT EXISTS mail_attempts (
    number     UInt64 COMMENT 'From 1. The latest row for a mailing, order, address and last day counts',
    mailing    LowCardinality(String) COMMENT 'As in subscriptions',
    order_id   String COMMENT 'As in subscriptions',
    address    String COMMENT 'As in subscriptions',
    last_day   Date COMMENT 'The last day that the mail is about',
    state      LowCardinality(String)
               COMMENT '`sending`, written first; then `sent` or `failed`. Or `no_airings`, for a week without a proof',
    entered_at DateTime64(3, 'UTC') COMMENT 'When it reached that state'
) ENGINE = MergeTree ORDER BY (mailing, order_id, address, last_day, number) SETTINGS $durable;
