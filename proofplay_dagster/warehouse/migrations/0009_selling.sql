-- Items, bookings by place, creatives, audience by the hour, venues and the network. The new tables keep
-- timelines as those of 0003_catalog do. Each default is what a row from before this migration means.

ALTER TABLE catalog_screens
    ADD COLUMN IF NOT EXISTS has_audience Nullable(Bool) DEFAULT if(audience = 1, NULL, true)
        COMMENT 'Whether a file gave the audience. Null where an earlier release did not record it',
    ADD COLUMN IF NOT EXISTS hourly_audience Array(Int64)
        COMMENT 'Empty, or 168 values in millionths from Monday 00:00. `audience` is then their mean',
    ADD COLUMN IF NOT EXISTS added_on Date DEFAULT '2000-01-01'
        COMMENT 'Of a screen added with no day: its first line or its loading. Nothing is expected of it before',
    ADD COLUMN IF NOT EXISTS tags Array(String),
    ADD COLUMN IF NOT EXISTS address String,
    ADD COLUMN IF NOT EXISTS state String,
    ADD COLUMN IF NOT EXISTS latitude Nullable(Decimal(9, 6)),
    ADD COLUMN IF NOT EXISTS longitude Nullable(Decimal(9, 6));

-- An order whose `pricing` is not empty holds its own item 1, in the columns that catalog_items has too.
ALTER TABLE catalog_orders
    ADD COLUMN IF NOT EXISTS campaign String,
    ADD COLUMN IF NOT EXISTS agency String,
    ADD COLUMN IF NOT EXISTS agency_tax_id String,
    ADD COLUMN IF NOT EXISTS agency_discount Decimal(18, 6) COMMENT 'Percent',
    ADD COLUMN IF NOT EXISTS due_days Nullable(UInt16),
    ADD COLUMN IF NOT EXISTS cancelled_on Nullable(Date) COMMENT 'The first day out of flight',
    ADD COLUMN IF NOT EXISTS name String,
    ADD COLUMN IF NOT EXISTS plays_per_day UInt64,
    ADD COLUMN IF NOT EXISTS share Decimal(18, 6),
    ADD COLUMN IF NOT EXISTS tolerance Decimal(18, 6),
    ADD COLUMN IF NOT EXISTS weekdays UInt8 DEFAULT 127,
    ADD COLUMN IF NOT EXISTS from_s UInt32,
    ADD COLUMN IF NOT EXISTS until_s UInt32 DEFAULT 86400,
    ADD COLUMN IF NOT EXISTS has_own_bookings Bool;

CREATE TABLE IF NOT EXISTS catalog_items (
    order_id         String,
    item             UInt64,
    version          UInt32,
    replaces         UInt32,
    first_day        Date,
    last_day         Date,
    listed           Bool,
    name             String,
    starts_on        Date COMMENT '2000-01-01 stands for the order''s',
    ends_on          Date COMMENT '2099-12-31 stands for the order''s',
    pricing          String COMMENT '`per_play`, `cpm` or `flat`',
    price            Decimal(18, 6),
    spot_ms          UInt32,
    contracted       UInt64 COMMENT 'As given, or as worked out from one of the next two. 0 is no cap',
    plays_per_day    UInt64 COMMENT 'On each screen, or 0',
    share            Decimal(18, 6) COMMENT 'Percent of the open time, or 0',
    tolerance        Decimal(18, 6) COMMENT 'Percent',
    weekdays         UInt8 COMMENT 'A bit for each day of the daypart: Monday is 1, and Sunday 64',
    from_s           UInt32 COMMENT 'Seconds after local midnight',
    until_s          UInt32 COMMENT 'Less than from_s if the daypart spans midnight',
    has_own_bookings Bool COMMENT 'True from the day on which the first booking that names it took effect'
) ENGINE = MergeTree ORDER BY (order_id, item, version, first_day) SETTINGS $durable;

-- These are part of a booking's key. An empty one, or an empty screen_id, matches every screen.
ALTER TABLE catalog_bookings
    ADD COLUMN IF NOT EXISTS item UInt64 COMMENT '0 is every item',
    ADD COLUMN IF NOT EXISTS venue LowCardinality(String),
    ADD COLUMN IF NOT EXISTS venue_type LowCardinality(String),
    ADD COLUMN IF NOT EXISTS city LowCardinality(String),
    ADD COLUMN IF NOT EXISTS tag LowCardinality(String);

CREATE TABLE IF NOT EXISTS catalog_creatives (
    order_id   String,
    content_id String,
    item       UInt64 COMMENT '0 is every item',
    version    UInt32,
    replaces   UInt32,
    first_day  Date,
    last_day   Date,
    listed     Bool,
    name       String,
    spot_ms    UInt32 COMMENT '0 stands for the item''s'
) ENGINE = MergeTree ORDER BY (order_id, content_id, item, version, first_day) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS catalog_audience (
    screen_id LowCardinality(String),
    day       LowCardinality(String) COMMENT 'As in catalog_hours',
    version   UInt32,
    replaces  UInt32,
    first_day Date,
    last_day  Date,
    listed    Bool,
    ranges    Array(Array(Int64)) COMMENT 'Disjoint triples of from_s, until_s and the audience in millionths'
) ENGINE = MergeTree ORDER BY (day, screen_id, version, first_day)  -- A day reads only its own rows.
SETTINGS $durable;

CREATE TABLE IF NOT EXISTS catalog_venues (
    venue         String,
    city          String,
    version       UInt32,
    replaces      UInt32,
    first_day     Date,
    last_day      Date,
    listed        Bool,
    owner         String,
    tax_id        String,
    revenue_share Decimal(18, 6) COMMENT 'Percent',
    minimum       Decimal(18, 6) COMMENT 'A month'
) ENGINE = MergeTree ORDER BY (venue, city, version, first_day) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS catalog_network (
    version   UInt32,
    replaces  UInt32,
    first_day Date,
    last_day  Date,
    listed    Bool,
    name      String,
    tax_id    String,
    address   String,
    currency  String,
    logo      String COMMENT 'A PNG or JPEG image in base 64, or empty'
) ENGINE = MergeTree ORDER BY (version, first_day) SETTINGS $durable;

ALTER TABLE catalog_changes
    ADD COLUMN IF NOT EXISTS item UInt64 COMMENT '0 if the entry names none',
    ADD COLUMN IF NOT EXISTS entry LowCardinality(String) COMMENT 'The rest of its key: a content, a venue or a place';

ALTER TABLE catalog_versions
    ADD COLUMN IF NOT EXISTS reason String COMMENT 'Given for a correction or an undo';

-- A screen is expected to play from active_from. A backlog from before it was added counts all the same,
-- from billable_from.
CREATE OR REPLACE VIEW screen_terms AS
SELECT screen_id, first_day, last_day, venue, venue_type, city, timezone, opens_s, closes_s, audience,
       greatest(s.active_from, added_on) AS active_from, active_until, s.active_from AS billable_from,
       toBool(ifNull(s.has_audience, false)) AS has_audience, hourly_audience,
       tags, address, state, latitude, longitude
FROM catalog_screens AS s
WHERE listed AND version <= {version:UInt32} AND (screen_id, version) NOT IN (
    SELECT screen_id, replaces FROM catalog_screens WHERE replaces > 0 AND version <= {version:UInt32});

CREATE OR REPLACE VIEW order_terms AS
SELECT order_id, first_day, last_day, advertiser, tax_id, seller, starts_on, ends_on, pricing, price,
       contracted, spot_ms, makes_good, has_bookings,
       campaign, agency, agency_tax_id, agency_discount, due_days, cancelled_on
FROM catalog_orders
WHERE listed AND version <= {version:UInt32} AND (order_id, version) NOT IN (
    SELECT order_id, replaces FROM catalog_orders WHERE replaces > 0 AND version <= {version:UInt32});

-- Every item, an order's own included, cut wherever its order's terms change. Its flight lies within the
-- order's. It is in flight from starts_on to flies_until, which takes a cancellation into account.
CREATE VIEW IF NOT EXISTS item_terms AS
WITH orders AS (
    SELECT * FROM catalog_orders
    WHERE listed AND version <= {version:UInt32} AND (order_id, version) NOT IN (
        SELECT order_id, replaces FROM catalog_orders WHERE replaces > 0 AND version <= {version:UInt32})
)
SELECT order_id, item, since AS first_day, until AS last_day, name, starts AS starts_on, ends AS ends_on,
       least(ends, ifNull(cancelled_on - 1, ends)) AS flies_until,
       pricing, price, nullIf(cap, 0) AS contracted, plays_per_day, share, tolerance, spot_ms,
       weekdays, from_s, until_s, toBool(has_bookings OR has_own_bookings) AS needs_booking, has_own_bookings,
       agency_discount, cancelled_on
FROM (
    SELECT order_id, toUInt64(1) AS item, first_day AS since, last_day AS until, name, starts_on AS starts,
           ends_on AS ends, pricing, price, contracted AS cap, plays_per_day, share, tolerance, spot_ms,
           weekdays, from_s, until_s, has_own_bookings, has_bookings, agency_discount, cancelled_on
    FROM orders WHERE pricing != ''
    UNION ALL
    SELECT i.order_id, i.item, greatest(i.first_day, o.first_day), least(i.last_day, o.last_day), i.name,
           greatest(i.starts_on, o.starts_on), least(i.ends_on, o.ends_on), i.pricing, i.price, i.contracted,
           i.plays_per_day, i.share, i.tolerance, i.spot_ms, i.weekdays, i.from_s, i.until_s,
           i.has_own_bookings, o.has_bookings, o.agency_discount, o.cancelled_on
    FROM (
        SELECT * FROM catalog_items
        WHERE listed AND version <= {version:UInt32} AND (order_id, item, version) NOT IN (
            SELECT order_id, item, replaces FROM catalog_items WHERE replaces > 0 AND version <= {version:UInt32})
    ) AS i
    INNER JOIN orders AS o ON i.order_id = o.order_id
)
WHERE since <= until;

-- The bookings as they were written. `place` stands for a booking's filled cells, whatever their letter
-- case, and screen_places says which screens match it. It is 0 for a booking that names only a screen.
CREATE VIEW IF NOT EXISTS booking_rules AS
SELECT order_id, item, screen_id, venue, venue_type, city, tag, booked_from AS first_day, booked_until AS last_day,
       if(venue = '' AND venue_type = '' AND city = '' AND tag = '', toUInt64(0),
          sipHash64(screen_id, lowerUTF8(venue), lowerUTF8(venue_type), lowerUTF8(city), lowerUTF8(tag))) AS place
FROM (
    SELECT order_id, item, screen_id, venue, venue_type, city, tag,
           greatest(first_day, booked[1]) AS booked_from, least(last_day, booked[2]) AS booked_until
    FROM catalog_bookings ARRAY JOIN ranges AS booked
    WHERE listed AND version <= {version:UInt32}
        AND (order_id, screen_id, item, venue, venue_type, city, tag, version) NOT IN (
            SELECT order_id, screen_id, item, venue, venue_type, city, tag, replaces FROM catalog_bookings
            WHERE replaces > 0 AND version <= {version:UInt32})
)
WHERE booked_from <= booked_until;

-- The places that each screen matches, for each combination of cells that some booking fills.
CREATE VIEW IF NOT EXISTS screen_places AS
SELECT screen_id, first_day, last_day,
       sipHash64(if(filled.1, screen_id, ''), if(filled.2, lowerUTF8(venue), ''), if(filled.3, lowerUTF8(venue_type), ''),
                 if(filled.4, lowerUTF8(city), ''), lowerUTF8(tag)) AS place
FROM screen_terms(version = {version:UInt32})
ARRAY JOIN (
    SELECT groupUniqArray((screen_id != '', venue != '', venue_type != '', city != '', tag != ''))
    FROM catalog_bookings WHERE venue != '' OR venue_type != '' OR city != '' OR tag != ''
) AS filled
ARRAY JOIN if(filled.5, tags, ['']) AS tag
WHERE NOT (filled.2 AND venue = '' OR filled.3 AND venue_type = '' OR filled.4 AND city = '');

-- The order's `item`, or every item if that is 0, is booked on the screen from first_day to last_day.
-- Two bookings can match one screen, so rows may share days.
CREATE OR REPLACE VIEW booking_terms AS
SELECT order_id, screen_id, first_day, last_day, item FROM booking_rules(version = {version:UInt32}) WHERE place = 0
UNION ALL
SELECT b.order_id, toLowCardinality(s.screen_id), greatest(b.first_day, s.first_day), least(b.last_day, s.last_day), b.item
FROM screen_places(version = {version:UInt32}) AS s
INNER JOIN (SELECT * FROM booking_rules(version = {version:UInt32}) WHERE place != 0) AS b ON s.place = b.place
WHERE b.first_day <= s.last_day AND s.first_day <= b.last_day;

CREATE VIEW IF NOT EXISTS creative_terms AS
SELECT order_id, content_id, item, first_day, last_day, name, spot_ms
FROM catalog_creatives
WHERE listed AND version <= {version:UInt32} AND (order_id, content_id, item, version) NOT IN (
    SELECT order_id, content_id, item, replaces FROM catalog_creatives
    WHERE replaces > 0 AND version <= {version:UInt32});

CREATE VIEW IF NOT EXISTS audience_terms AS
SELECT screen_id, day, first_day, last_day, ranges
FROM catalog_audience
WHERE listed AND version <= {version:UInt32} AND (screen_id, day, version) NOT IN (
    SELECT screen_id, day, replaces FROM catalog_audience WHERE replaces > 0 AND version <= {version:UInt32});

CREATE VIEW IF NOT EXISTS venue_terms AS
SELECT venue, city, first_day, last_day, owner, tax_id, revenue_share, minimum
FROM catalog_venues
WHERE listed AND version <= {version:UInt32} AND (venue, city, version) NOT IN (
    SELECT venue, city, replaces FROM catalog_venues WHERE replaces > 0 AND version <= {version:UInt32});

CREATE VIEW IF NOT EXISTS network_terms AS
SELECT first_day, last_day, name, tax_id, address, currency, logo
FROM catalog_network
WHERE listed AND version = (SELECT max(version) FROM catalog_network WHERE version <= {version:UInt32});
