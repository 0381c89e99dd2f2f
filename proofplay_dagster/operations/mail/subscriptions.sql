-- name: history
SELECT toString(mailing) AS mailing, order_id, address, toString(language) AS language, is_active, author, entered_at
FROM subscriptions
ORDER BY number DESC;

-- name: active
WITH
    latest AS (
        SELECT * FROM subscriptions
        WHERE ({mailing:Nullable(String)} IS NULL OR mailing = {mailing:Nullable(String)})
            AND ({order_id:Nullable(String)} IS NULL OR order_id = {order_id:Nullable(String)})
        ORDER BY number DESC
        LIMIT 1 BY mailing, order_id, address
    ),
    outcomes AS (
        SELECT mailing, order_id, address, last_day, argMax(toString(state), number) AS outcome, max(number) AS attempt
        FROM mail_attempts
        WHERE (mailing, order_id, address) IN (SELECT mailing, order_id, address FROM latest WHERE is_active)
        GROUP BY mailing, order_id, address, last_day
    ),
    attempts AS (
        SELECT mailing, order_id, address, maxOrNullIf(last_day, outcome != 'failed') AS done_through,
            argMax(outcome, attempt) AS last_outcome, max(attempt) AS last_attempt
        FROM outcomes
        GROUP BY mailing, order_id, address
    )
SELECT
    toString(l.mailing) AS mailing, l.order_id AS order_id, l.address AS address, toString(language) AS language,
    author, entered_at AS asked_at, done_through, last_outcome, last_attempt
FROM latest AS l
LEFT JOIN attempts AS a ON l.mailing = a.mailing AND l.order_id = a.order_id AND l.address = a.address
WHERE is_active
ORDER BY mailing, order_id, address;

-- name: enter
INSERT INTO subscriptions
SELECT max(number) + 1, {mailing:String}, {order_id:String}, {address:String}, {language:String}, {is_active:Bool},
    {author:String}, fromUnixTimestamp64Milli({now_ms:Int64})
FROM subscriptions;

-- name: record_attempt
INSERT INTO mail_attempts
SELECT max(number) + 1, {mailing:String}, {order_id:String}, {address:String}, {last_day:Date}, {state:String},
    fromUnixTimestamp64Milli({now_ms:Int64})
FROM mail_attempts;
