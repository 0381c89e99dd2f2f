-- name: timelines
-- Entries that have a period in common come in one row, as millions of bookings share a few ranges.
SELECT groupArray(toString({first:Identifier})) AS firsts, groupArray(toString({last:Identifier})) AS lasts,
       * EXCEPT (order_id, screen_id, day, replaces, last_day)
FROM {table:Identifier}
WHERE version <= {version:UInt32} AND ({everything:Bool} OR {column:Identifier} IN wanted)
GROUP BY ALL
ORDER BY version, first_day;

-- name: columns
SELECT * FROM {table:Identifier} LIMIT 0;

-- name: has_draft
SELECT count() FROM {table:Identifier} WHERE version > {version:UInt32};

-- name: delete_draft
ALTER TABLE {table:Identifier} DELETE WHERE version > {version:UInt32} SETTINGS mutations_sync = 2;
