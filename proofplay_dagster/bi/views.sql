-- name: fingerprints
SELECT
    toString(anyIf(uuid, database = {main:String} AND name = 'plays')) AS warehouse,
    anyIf(comment, database = {data:String} AND name = 'marks') AS tables,
    anyIf(comment, database = {views:String} AND name = 'freshness') AS views
FROM system.tables
WHERE database IN ({main:String}, {data:String}, {views:String}) AND name IN ('plays', 'marks', 'freshness');

-- name: tables
DROP TABLE IF EXISTS $data.marks SYNC;

DROP DATABASE IF EXISTS $data SYNC SETTINGS max_table_size_to_drop = 0;

CREATE DATABASE $data;

-- A late line changes the verdicts of a few others. They are written again, and the latest build counts.
CREATE TABLE $data.airings (
    day             Date,
    started_at      DateTime64(3, $zone) CODEC(Delta, ZSTD(1)),
    duration_ms     UInt32 CODEC(ZSTD(1)),
    screen_id       LowCardinality(String),
    venue           LowCardinality(String),
    venue_type      LowCardinality(String),
    city            LowCardinality(String),
    order_id        LowCardinality(String) CODEC(ZSTD(1)),
    item            UInt64 CODEC(ZSTD(1)),
    content_id      LowCardinality(String) CODEC(ZSTD(1)),
    type            LowCardinality(String),
    verdict         LowCardinality(String),
    audience        Decimal(18, 6) CODEC(ZSTD(1)),
    boot            UInt64 CODEC(ZSTD(1)),
    seq             UInt64 CODEC(Delta, ZSTD(1)),
    source          LowCardinality(String),
    received_at     DateTime64(3, $zone) CODEC(ZSTD(1)),
    clock_offset_ms Int64,
    batch           UInt32 CODEC(ZSTD(1)),
    build           UInt64 CODEC(ZSTD(1))
) ENGINE = ReplacingMergeTree(build) PARTITION BY day
PRIMARY KEY (day, toStartOfHour(started_at), screen_id)
ORDER BY (day, toStartOfHour(started_at), screen_id, started_at, boot, seq, clock_offset_ms, batch)
SETTINGS $durable, auto_statistics_types = '';

CREATE TABLE $data.airings_draft AS $data.airings;

CREATE TABLE $data.delivery (
    day            Date,
    order_id       LowCardinality(String),
    item           UInt64,
    screen_id      LowCardinality(String),
    kind           LowCardinality(String),
    billable_plays Int64,
    impressions    Decimal(38, 6),
    billed_units   Decimal(38, 6),
    amount         Decimal(38, 6),
    discount       Decimal(38, 6),
    pricing        LowCardinality(String),
    item_name      LowCardinality(String),
    advertiser     LowCardinality(String),
    campaign       LowCardinality(String),
    agency         LowCardinality(String),
    seller         LowCardinality(String),
    venue          LowCardinality(String),
    venue_type     LowCardinality(String),
    city           LowCardinality(String),
    build          UInt64
) ENGINE = MergeTree PARTITION BY build ORDER BY (day, order_id, item, screen_id) SETTINGS $durable;

CREATE TABLE $data.gaps (
    day           Date,
    screen_id     LowCardinality(String),
    venue         LowCardinality(String),
    venue_type    LowCardinality(String),
    city          LowCardinality(String),
    kind          LowCardinality(String),
    started_at    DateTime64(3, $zone),
    ended_at      DateTime64(3, $zone),
    open_ms       Int64,
    missing_lines Nullable(UInt64),
    build         UInt64
) ENGINE = MergeTree PARTITION BY build ORDER BY (day, screen_id, started_at) SETTINGS $durable;

-- The primary key alone would also select the day before the one that a query asks for.
CREATE TABLE $data.calendar (day Date, INDEX exactly day TYPE minmax GRANULARITY 1)
ENGINE = MergeTree ORDER BY day SETTINGS $durable, index_granularity = 1;

INSERT INTO $data.calendar SELECT toDate('2000-01-01') + number FROM numbers(36525);

CREATE TABLE $data.marks (
    view           String,
    day            Date,
    inputs         String,
    digest         String,
    build          UInt64,
    previous_build UInt64,
    stamp          String,
    data_through   DateTime64(3, $zone),
    checked_at     DateTime64(3, $zone) DEFAULT now64(3),
    written_ns     UInt64
) ENGINE = ReplacingMergeTree(written_ns) ORDER BY (view, day) SETTINGS $durable COMMENT $fingerprint;

-- name: views
CREATE DATABASE IF NOT EXISTS $views;

CREATE OR REPLACE VIEW $views.airings AS $airings;

CREATE OR REPLACE VIEW $views.delivery AS $delivery;

CREATE OR REPLACE VIEW $views.gaps AS $gaps;

-- These two read as their definer, so that their readers need no grant on the warehouse. The three above must
-- not: the engine keeps a query's conditions out of such a view, so each query would read every day.
CREATE OR REPLACE VIEW $views.invoices DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
SELECT
    number, month, order_id, advertiser, tax_id, campaign, agency, agency_tax_id, seller, makes_good, billable_plays,
    amount, adjustment, total, discount, charges, credits, payable, due_on, toTimeZone(c.closed_at, $zone) AS closed_at
FROM $main.invoices AS i INNER JOIN $main.closes AS c USING month;

-- One row a screen, so that a join with it repeats nothing: today's, or else its last, or else its first.
CREATE OR REPLACE VIEW $views.screens DEFINER = CURRENT_USER SQL SECURITY DEFINER AS
WITH toDate(now(), $zone) AS today
SELECT
    screen_id, venue, venue_type, city, state, address, latitude, longitude, tags, timezone,
    toBool(today BETWEEN greatest(first_day, active_from) AND least(last_day, active_until)) AS is_active
FROM $main.screen_terms(version = (SELECT toUInt32(max(version)) FROM $main.catalog_versions))
ORDER BY first_day > today, abs(first_day - today)
LIMIT 1 BY screen_id;

CREATE OR REPLACE VIEW $views.freshness AS (
    SELECT view, day, checked_at, nullIf(data_through, toDateTime64(0, 3, $zone)) AS data_through FROM $data.marks FINAL
) COMMENT $fingerprint;

-- name: guarded
-- The second branch has no rows while the days that a query reads are up to date, and else fails. The query's
-- own conditions on `day` narrow it through the calendar's index. Every other column of it is the failure
-- itself, so no other condition can hide one. It is a cast, as `throwIf` could not name the day.
WITH
    getSetting('log_comment') AS asked,
    vouched AS (
        SELECT day, build FROM $data.marks FINAL
        WHERE view = '$view' AND (stamp = JSONExtractString(asked, 'stamp') OR toUnixTimestamp64Milli(checked_at) >= if(
            JSONHas(asked, 'stamp'), JSONExtractInt(asked, 'asked_ms'), toUnixTimestamp64Milli(now64(3)) - $lease_ms
        ))
    )
SELECT $columns FROM $rows
UNION ALL
SELECT $failing_columns
FROM (
    SELECT day, toString(CAST(concat(
        'The view $view is not up to date for ', toString(blockSize()), ' day(s) from ', toString(day), '. See docs/bi.md'
    ), 'Enum8(''up to date'' = 1)')) AS failure
    FROM $data.calendar
    WHERE day BETWEEN $first_day AND toDate(now(), $zone) AND day NOT IN (SELECT day FROM vouched)
)
WHERE failure != '';

-- name: airings
$data.airings FINAL WHERE day IN (SELECT day FROM vouched);

-- name: published_builds
$data.$view WHERE (day, build) IN (SELECT day, build FROM vouched);

-- name: columns
SELECT name, type FROM system.columns
WHERE database = {data:String} AND table = {view:String} AND name NOT IN ('clock_offset_ms', 'batch', 'build')
ORDER BY position;
