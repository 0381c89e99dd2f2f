-- name: bookings
-- Those of the flight, but for screens that have left the catalogue since.
SELECT DISTINCT item, screen_id, venue, venue_type, city, tag
FROM booking_rules(version = {version:UInt32})
WHERE order_id = {order_id:String} AND (item = 0 OR item IN {items:Array(UInt64)})
    AND first_day <= {last:Date} AND last_day >= {first:Date}
    AND (screen_id = '' OR screen_id IN (SELECT screen_id FROM screen_terms(version = {version:UInt32}) WHERE last_day = '2099-12-31'));

-- name: creatives
SELECT item, content_id, argMax(name, first_day) AS name, if(argMax(spot_ms, first_day) AS ms = 0, '', toString(ms / 1000)) AS seconds
FROM creative_terms(version = {version:UInt32})
WHERE order_id = {order_id:String} AND (item = 0 OR item IN {items:Array(UInt64)})
    AND first_day <= {last:Date} AND last_day >= {first:Date}
GROUP BY item, content_id;
