-- Routine work deletes only whole partitions, and uses the same few again and again. On a cluster, a mutation
-- is slow and competes with quorum inserts, and every partition leaves a node in Keeper for good.
--
-- A preview of the catalogue is written as version 4,000,000,000, which gets a partition of its own.

CREATE OR REPLACE TABLE repartitioned AS catalog_screens
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (screen_id, version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_screens;
EXCHANGE TABLES catalog_screens AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_hours
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (screen_id, day, version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_hours;
EXCHANGE TABLES catalog_hours AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_orders
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (order_id, version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_orders;
EXCHANGE TABLES catalog_orders AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_bookings
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (order_id, screen_id, version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_bookings;
EXCHANGE TABLES catalog_bookings AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_items
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (order_id, item, version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_items;
EXCHANGE TABLES catalog_items AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_creatives
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (order_id, content_id, item, version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_creatives;
EXCHANGE TABLES catalog_creatives AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_audience
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (day, screen_id, version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_audience;
EXCHANGE TABLES catalog_audience AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_venues
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (venue, city, version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_venues;
EXCHANGE TABLES catalog_venues AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_network
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (version, first_day) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_network;
EXCHANGE TABLES catalog_network AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS catalog_changes
ENGINE = MergeTree PARTITION BY version >= 4000000000 ORDER BY (version, kind, order_id, screen_id) SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM catalog_changes;
EXCHANGE TABLES catalog_changes AND repartitioned;

-- The last four bits of a build's number are its slot, which is free again once the build has been dropped.

CREATE OR REPLACE TABLE repartitioned AS order_days
ENGINE = MergeTree PARTITION BY (day, generation % 16) ORDER BY order_id SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM order_days WHERE generation IN (SELECT generation FROM rollup_marks FINAL);
EXCHANGE TABLES order_days AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS screen_days
ENGINE = MergeTree PARTITION BY (day, generation % 16) ORDER BY (city, venue, screen_id) SETTINGS $durable,
    index_granularity = 512, min_bytes_for_wide_part = 1000000;
INSERT INTO repartitioned SELECT * FROM screen_days WHERE generation IN (SELECT generation FROM rollup_marks FINAL);
EXCHANGE TABLES screen_days AND repartitioned;

CREATE OR REPLACE TABLE repartitioned AS city_hours
ENGINE = MergeTree PARTITION BY (day, generation % 16) ORDER BY city SETTINGS $durable;
INSERT INTO repartitioned SELECT * FROM city_hours WHERE generation IN (SELECT generation FROM rollup_marks FINAL);
EXCHANGE TABLES city_hours AND repartitioned;

DROP TABLE IF EXISTS repartitioned SYNC;
