-- name: bookings
-- A booking counts only on the days of its order's flight.
SELECT CAST(screen_id AS String) AS id, arraySort(groupUniqArray(item)) AS items
FROM booking_terms(version = {version:UInt32})
WHERE order_id = {order_id:String} AND {day:Date} BETWEEN first_day AND last_day AND order_id IN (
    SELECT order_id FROM order_terms(version = {version:UInt32})
    WHERE {day:Date} BETWEEN greatest(first_day, starts_on) AND least(last_day, ends_on))
GROUP BY id;

-- name: audiences
SELECT screen_id, audience FROM screen_terms(version = {version:UInt32}) WHERE {day:Date} BETWEEN first_day AND last_day;
