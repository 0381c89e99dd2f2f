-- name: empty
TRUNCATE TABLE {table:Identifier} SETTINGS max_table_size_to_drop = 0;
