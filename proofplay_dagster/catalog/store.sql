-- name: timelines
SELECT * EXCEPT (replaces, last_day) FROM {table:Identifier}
WHERE version <= {version:UInt32} AND ({everything:Bool} OR {column:Identifier} IN wanted)
ORDER BY version, first_day;

-- name: columns
SELECT * FROM {table:Identifier} LIMIT 0;

-- name: has_draft
SELECT count() FROM {table:Identifier} WHERE version > {version:UInt32};

-- name: delete_draft
ALTER TABLE {table:Identifier} DELETE WHERE version > {version:UInt32} SETTINGS mutations_sync = 2;
