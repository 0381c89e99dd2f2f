-- name: airings
-- House content keeps its empty order id.
SELECT
    hour, batch, type, source, duration_ms, logged_audience,
    if(a.order_id = '', '', concat(label, a.order_id)) AS order_id,
    concat(label, a.screen_id) AS screen_id,
    concat(label, a.content_id) AS content_id,
    fromUnixTimestamp64Milli(began_ms - {starts_ms:Array(Int64)}[nth], 'UTC') AS started_at
FROM (
    SELECT
        *, toUnixTimestamp64Milli(started_at) AS began_ms,
        indexOf({starts_ms:Array(Int64)}, roundDown(began_ms, {starts_ms:Array(Int64)})) AS nth,
        toString({days:Array(Date)}[nth]) AS label
    FROM ($stored)
    WHERE began_ms >= {starts_ms:Array(Int64)}[1] AND began_ms < {ends_ms:Array(Int64)}[nth]
) AS a;
