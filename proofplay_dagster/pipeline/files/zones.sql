-- name: stored
SELECT screen_id, timezone FROM source_zones;
