-- name: last_uploads
SELECT screen_id, argMax(toUInt32OrZero(headers[{header:String}]), received_at) AS key_number, max(received_at) AS last_upload
FROM raw_uploads
WHERE mapContains(headers, {header:String})
GROUP BY screen_id;
