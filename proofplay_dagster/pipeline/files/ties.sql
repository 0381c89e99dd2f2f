-- name: ties
-- Release 0.1.0 kept its zones in source_zones. A voided import's tie holds only while other imports have lines of its
-- screen. Where a subject has several ties, the last one counts.
WITH voided AS (SELECT assumeNotNull(import_id) FROM standing_corrections WHERE kind = 'void_import')
SELECT kind, subject, value FROM (
    SELECT 'zone' AS kind, screen_id AS subject, timezone AS value, false AS is_voided, toUInt32(0) AS import_id FROM source_zones
    UNION ALL
    SELECT toString(kind), subject, value, import_id IN voided AS is_voided, import_id FROM import_ties
    WHERE NOT is_voided OR subject IN (
        SELECT screen_id FROM line_spans
        WHERE (SELECT count() FROM voided) > 0 AND source != 'player'
            AND batch IN (SELECT batch FROM raw_batches WHERE import_id > 0 AND batch NOT IN (SELECT batch FROM voided_batches))
    )
)
ORDER BY is_voided DESC, import_id;

-- name: frames_without_players
SELECT toString(screen_id) AS frame, max(last_end_ms) AS last_ms
FROM line_spans
WHERE source = 'broadsign' AND batch IN (SELECT batch FROM raw_batches WHERE import_id = 0 AND topic_id = '')
GROUP BY screen_id;
