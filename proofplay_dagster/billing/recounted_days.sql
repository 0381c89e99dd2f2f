-- name: summarized
SELECT screen_id, order_id, item, sum(d.plays) AS plays, sum(d.impressions) AS impressions
FROM daily_delivery AS d
WHERE day = {day:Date} AND reason = 'billable'
GROUP BY screen_id, order_id, item
HAVING plays != 0 OR impressions != 0;

-- name: fingerprints
SELECT CAST(d.screen_id AS String) AS screen_id,
       sum(sipHash64(CAST(order_id AS String), toUInt64(item), toInt64(plays), toDecimal128(impressions, 6))) AS fingerprint
FROM ($delivered) AS d
GROUP BY d.screen_id;

-- name: last_recount
SELECT batch, catalog_version, screen_ids, fingerprints FROM recounted_days
WHERE day = {day:Date} AND rules = {rules:UInt8} AND batch <= {batch:UInt32} AND catalog_version <= {catalog_version:UInt32}
ORDER BY recounted_at DESC
LIMIT 1;

-- name: with_new_lines
-- An airing of the hour before the day can overlap its first.
SELECT DISTINCT CAST(s.screen_id AS String) AS screen_id FROM line_spans AS s
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) - 1 AND intDiv({end_ms:Int64} - 1, 3600000)
    AND batch > {after:UInt32} AND batch <= {batch:UInt32} AND airings > 0
UNION DISTINCT
SELECT screen_id FROM corrected_days WHERE day = {day:Date} AND batch > {after:UInt32} AND batch <= {batch:UInt32};
