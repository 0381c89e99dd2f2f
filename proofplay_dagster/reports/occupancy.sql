-- name: has_airings
SELECT count() FROM (SELECT 1 FROM daily_delivery WHERE day BETWEEN {first:Date} AND {last:Date} LIMIT 1);

-- name: ever_chosen
SELECT screen_id FROM screen_terms(version = {version:UInt32}) WHERE $places;
