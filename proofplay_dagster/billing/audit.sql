-- name: days_with_lines
SELECT DISTINCT arrayJoin(days) AS day FROM loaded_batches WHERE batch <= {batch:UInt32} ORDER BY day;

-- name: changed_from
-- The earliest day that a batch or a catalogue version has touched between the close before and this one.
WITH
    (SELECT (max(batch), max(catalog_version)) FROM closes WHERE month < {month:Date}) AS last_close,
    (SELECT (max(batch), max(catalog_version)) FROM closes WHERE month <= {month:Date}) AS this_close
SELECT min(day) FROM (
    SELECT arrayJoin(days) AS day FROM loaded_batches WHERE batch > last_close.1 AND batch <= this_close.1
    UNION ALL
    SELECT first_day FROM catalog_changes WHERE version > last_close.2 AND version <= this_close.2
    UNION ALL
    SELECT {month:Date}
);

-- name: numbers_are_gapless
SELECT count() = max(number) AND count() = uniqExact(number) FROM invoices WHERE month IN (SELECT month FROM closes);
