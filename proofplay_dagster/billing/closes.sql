-- name: ledger
SELECT * FROM closes ORDER BY month;
