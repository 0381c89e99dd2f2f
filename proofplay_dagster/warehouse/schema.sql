-- name: database_state
SELECT
    countIf(name = 'migrations') AS has_ledger,
    countIf(name = 'writer_epochs') AS has_epochs,
    countIf(name = 'owning_home') AS has_home,
    (SELECT any(engine) FROM system.databases WHERE name = {database:String}) AS database_engine
FROM system.tables WHERE database = {database:String};

-- name: shards
SELECT uniqExact(shard_num) FROM system.clusters WHERE cluster = {cluster:String};

-- name: create_database
CREATE DATABASE IF NOT EXISTS {database:Identifier};

-- name: create_replicated_database
CREATE DATABASE IF NOT EXISTS {database:Identifier} $on_cluster
ENGINE = Replicated('/proofplay/{database}', 'all', '{replica}');

-- name: create_ledger
CREATE TABLE IF NOT EXISTS migrations (
    name       String,
    timezone   String COMMENT 'The network''s, which must never change',
    applied_at DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = MergeTree ORDER BY name SETTINGS $durable;

-- name: create_epochs
-- No migration makes this, as the migrations' own writer needs it. It is no data for a backup to copy.
CREATE TABLE IF NOT EXISTS writer_epochs (
    writer String COMMENT 'Empty for all of them',
    epoch  UInt64
) ENGINE = ReplacingMergeTree(epoch) ORDER BY writer SETTINGS $durable;

-- name: applied
SELECT name, timezone FROM migrations;

-- name: tables
SELECT name, engine, partition_key, sorting_key, as_select AS definition
FROM system.tables WHERE database = currentDatabase() AND name NOT IN ('owning_home', 'writer_epochs') ORDER BY name;

-- name: columns
-- A view's columns have no comments, so they take those of the table that it reads.
SELECT name, type, described.comment AS comment
FROM (SELECT name, type, position FROM system.columns WHERE database = currentDatabase() AND table = {table:String}) AS listed
LEFT JOIN (SELECT name, comment FROM system.columns WHERE database = currentDatabase() AND table = {base:String}) AS described
    USING name
ORDER BY position;
