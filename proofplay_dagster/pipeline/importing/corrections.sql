-- name: ledger
SELECT * REPLACE (toString(kind) AS kind, toString(boot) AS boot) FROM corrections
WHERE batch <= (SELECT max(batch) FROM loaded_batches)
ORDER BY number;
