-- name: ties
-- Release 0.1.0 kept its zones in source_zones.
SELECT 'zone' AS kind, screen_id AS subject, timezone AS value FROM source_zones
UNION ALL
SELECT toString(kind), subject, value FROM import_ties;

-- name: frames_without_players
SELECT toString(screen_id) AS frame, max(last_end_ms) AS last_ms
FROM line_spans
WHERE source = 'broadsign' AND batch IN (SELECT batch FROM raw_batches WHERE import_id = 0 AND topic_id = '')
GROUP BY screen_id;
