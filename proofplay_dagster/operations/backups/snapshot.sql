-- name: tables
-- Those that feed a materialized view come first, so that a restore can empty what they have fed.
-- Watermarks come before the rows that they vouch for, which are written first and so are then sure to be there.
SELECT name, substring(create_table_query, position(create_table_query, '(')) AS definition
FROM system.tables
WHERE database = {database:String} AND engine LIKE '%MergeTree' AND name != 'writer_epochs'
ORDER BY empty(dependencies_table), NOT endsWith(name, '_marks'), name;

-- name: drop
DROP DATABASE IF EXISTS {snapshot:Identifier} SYNC SETTINGS max_table_size_to_drop = 0;

-- name: create_database
CREATE DATABASE {snapshot:Identifier};

-- name: create_table
-- It never merges, so its parts keep their names and their rows. DDL takes no bound value after AS or FROM.
CREATE TABLE $copy AS $table ENGINE = MergeTree SETTINGS max_bytes_to_merge_at_max_space_in_pool = 0;

-- name: link
ALTER TABLE $copy ATTACH PARTITION $partition FROM $table;

-- name: unlink
TRUNCATE TABLE $copy SETTINGS max_table_size_to_drop = 0;

-- name: parts
SELECT partition_id AS partition, name, hash_of_all_files AS hash, rows, data_uncompressed_bytes AS bytes, path
FROM system.parts
WHERE database = {database:String} AND table = {table:String} AND active AND rows > 0
ORDER BY partition_id, min_block_number;

-- name: piece
SELECT * FROM {snapshot:Identifier}.{table:Identifier}
WHERE _part IN {parts:Array(String)} AND _part_offset >= {start:UInt64} AND _part_offset < {stop:UInt64}
-- One thread keeps the rows in order, and leaves the other cores to the import. Not all text is UTF-8.
SETTINGS max_threads = 1, output_format_arrow_string_as_string = 0;

-- name: count
SELECT count() FROM {database:Identifier}.{table:Identifier};

-- name: migrations
SELECT DISTINCT name FROM migrations ORDER BY name;

-- name: last_invoice
SELECT max(number) FROM invoices WHERE month IN (SELECT month FROM closes);
