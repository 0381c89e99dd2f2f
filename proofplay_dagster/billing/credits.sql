-- name: entries
SELECT * REPLACE (formatDateTime(month, '%Y-%m') AS month) FROM credits ORDER BY number;

-- name: next_number
SELECT max(number) + 1 FROM credits;
