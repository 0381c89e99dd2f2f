-- The catalogue is only ever added to. Each load is a version, which counts once catalog_versions has it.
--
-- A version that touches a screen, an order, a booking or a day's hours writes that entry's whole
-- timeline again: one row for each period in which its terms hold, from 2000-01-01 to 2099-12-31.
-- Those two days also stand for "no start" and "no end". Each row names the version that it
-- replaces, so a reader skips the few replaced rows rather than grouping them all.
--
-- Read through the views, as in `order_terms(version = 7)`. They do not consult the ledger, so a
-- load can price its own draft. Never give them a version above the ledger's outside that load.

CREATE TABLE IF NOT EXISTS catalog_versions (
    version   UInt32,
    author    String,
    source    String COMMENT 'The files loaded, or what was removed',
    loaded_at DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = MergeTree ORDER BY version SETTINGS $durable;

CREATE TABLE IF NOT EXISTS catalog_screens (
    screen_id    String,
    version      UInt32,
    replaces     UInt32 COMMENT 'The version that last wrote this entry, or 0',
    first_day    Date COMMENT 'The first network day on which these terms hold',
    last_day     Date COMMENT 'The last',
    listed       Bool COMMENT 'False while the entry is not in the catalogue',
    venue        String,
    venue_type   String,
    city         String,
    timezone     String,
    opens_s      UInt32 COMMENT 'Seconds after local midnight. Always open is 0 to 86400',
    closes_s     UInt32 COMMENT 'Less than opens_s if the hours span midnight',
    audience     Decimal(18, 6) COMMENT 'Impressions a play',
    active_from  Date COMMENT 'A local day',
    active_until Date COMMENT 'A local day, included'
) ENGINE = MergeTree ORDER BY (screen_id, version, first_day) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS catalog_hours (
    screen_id String,
    day       String COMMENT '`monday` to `sunday`, or a local date as YYYY-MM-DD',
    version   UInt32,
    replaces  UInt32,
    first_day Date,
    last_day  Date,
    listed    Bool,
    ranges    Array(Array(UInt32)) COMMENT 'Pairs of opens_s and closes_s. None is closed'
) ENGINE = MergeTree ORDER BY (screen_id, day, version, first_day) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS catalog_orders (
    order_id     String,
    version      UInt32,
    replaces     UInt32,
    first_day    Date,
    last_day     Date,
    listed       Bool,
    advertiser   String,
    tax_id       String,
    seller       String,
    starts_on    Date,
    ends_on      Date,
    pricing      String COMMENT '`per_play`, `cpm` or `flat`',
    price        Decimal(18, 6),
    contracted   UInt64 COMMENT 'Plays, or impressions for `cpm`',
    spot_ms      UInt32,
    makes_good   String COMMENT 'Another order, or empty',
    has_bookings Bool COMMENT 'True from the day on which its first booking took effect'
) ENGINE = MergeTree ORDER BY (order_id, version, first_day) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS catalog_bookings (
    order_id  LowCardinality(String),
    screen_id LowCardinality(String),
    version   UInt32,
    replaces  UInt32,
    first_day Date,
    last_day  Date,
    listed    Bool,
    ranges    Array(Array(Date)) COMMENT 'Disjoint pairs of starts_on and ends_on'
) ENGINE = MergeTree
ORDER BY (order_id, screen_id, version, first_day)  -- A day reads only the orders in flight.
SETTINGS $durable;

-- What each version changed, in the words of the files: a row for each term.
CREATE TABLE IF NOT EXISTS catalog_changes (
    version         UInt32,
    kind            LowCardinality(String) COMMENT '`screens`, `hours`, `orders` or `bookings`',
    order_id        LowCardinality(String),
    screen_id       LowCardinality(String),
    day             LowCardinality(String) COMMENT 'As in catalog_hours',
    action          LowCardinality(String) COMMENT '`added`, `changed` or `removed`',
    term            LowCardinality(String),
    before          String,
    after           String,
    first_day       Date COMMENT 'The day from which it is effective',
    alters_verdicts Bool COMMENT 'Whether airings of this order and screen must be judged again'
) ENGINE = MergeTree ORDER BY (version, kind, order_id, screen_id) SETTINGS $durable;

-- In each view, the rows of one entry never share a day, and a day on which it is unknown has none.

CREATE VIEW IF NOT EXISTS screen_terms AS
SELECT screen_id, first_day, last_day, venue, venue_type, city, timezone, opens_s, closes_s, audience,
       active_from, active_until
FROM catalog_screens
WHERE listed AND version <= {version:UInt32} AND (screen_id, version) NOT IN (
    SELECT screen_id, replaces FROM catalog_screens WHERE replaces > 0 AND version <= {version:UInt32});

CREATE VIEW IF NOT EXISTS hours_terms AS
SELECT screen_id, day, first_day, last_day, ranges
FROM catalog_hours
WHERE listed AND version <= {version:UInt32} AND (screen_id, day, version) NOT IN (
    SELECT screen_id, day, replaces FROM catalog_hours WHERE replaces > 0 AND version <= {version:UInt32});

CREATE VIEW IF NOT EXISTS order_terms AS
SELECT order_id, first_day, last_day, advertiser, tax_id, seller, starts_on, ends_on, pricing, price,
       contracted, spot_ms, makes_good, has_bookings
FROM catalog_orders
WHERE listed AND version <= {version:UInt32} AND (order_id, version) NOT IN (
    SELECT order_id, replaces FROM catalog_orders WHERE replaces > 0 AND version <= {version:UInt32});

-- The order is booked on the screen on every day from first_day to last_day.
CREATE VIEW IF NOT EXISTS booking_terms AS
SELECT order_id, screen_id, booked_from AS first_day, booked_until AS last_day
FROM (
    SELECT order_id, screen_id,
           greatest(first_day, booked[1]) AS booked_from, least(last_day, booked[2]) AS booked_until
    FROM catalog_bookings ARRAY JOIN ranges AS booked
    WHERE listed AND version <= {version:UInt32} AND (order_id, screen_id, version) NOT IN (
        SELECT order_id, screen_id, replaces FROM catalog_bookings
        WHERE replaces > 0 AND version <= {version:UInt32})
)
WHERE booked_from <= booked_until;
