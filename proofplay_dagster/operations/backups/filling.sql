-- name: empty
TRUNCATE TABLE {table:Identifier} SETTINGS max_table_size_to_drop = 0;

-- name: define
CREATE OR REPLACE TABLE $table $definition;

-- name: folders
SELECT name, data_paths[1] AS folder FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree';

-- name: attach
ALTER TABLE $table ATTACH PARTITION ALL;
