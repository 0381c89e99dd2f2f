-- name: days_sold
SELECT count() AS items, min(greatest(starts_on, {today:Date})) AS first, max(least(flies_until, last_day)) AS last
FROM item_terms(version = {version:UInt32})
WHERE contracted > 0 AND greatest(starts_on, {today:Date}) <= least(flies_until, last_day);
