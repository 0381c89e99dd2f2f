-- name: versions
SELECT version, loaded_at, author, source, added, changed, removed, reason
FROM catalog_versions
LEFT JOIN (
    SELECT version, countIf(action = 'added') AS added, countIf(action = 'removed') AS removed,
           uniqExactIf((kind, order_id, screen_id, day, item, entry), action = 'changed') AS changed
    FROM catalog_changes GROUP BY version
) AS counts USING version
ORDER BY version;

-- name: changes
SELECT version, loaded_at, author, kind, order_id, screen_id, day, item, entry, action, term, before, after, first_day
FROM catalog_changes
JOIN catalog_versions USING version
WHERE {version:UInt32} IN (0, version)
  AND ({order_id:String} = '' OR order_id = {order_id:String})
  AND ({screen_id:String} = '' OR screen_id = {screen_id:String})
ORDER BY version, kind, order_id, screen_id, day, item, entry, term;
