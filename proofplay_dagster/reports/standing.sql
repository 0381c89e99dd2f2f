-- name: is_closed
SELECT count() FROM closes WHERE month >= toStartOfMonth({day:Date});
