-- name: empty
TRUNCATE TABLE {table:Identifier} SETTINGS max_table_size_to_drop = 0;

-- name: suspend_access
-- For the console's SQLite. Any session or link may have been ended after the backup was taken.
DELETE FROM passes;
UPDATE links SET revoked = 2 WHERE NOT revoked;
