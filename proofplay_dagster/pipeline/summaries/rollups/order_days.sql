-- name: billable
SELECT order_id, day, screen_id, plays FROM daily_delivery WHERE reason = 'billable' AND day IN {days:Array(Date)};

-- name: kept
SELECT order_id, day, plays, impressions FROM order_days WHERE generation IN {generations:Array(UInt64)};

-- name: write
INSERT INTO order_days (generation, order_id, day, plays, impressions)
SELECT {generation:UInt64}, order_id, day, plays, impressions FROM ($rows);
