-- name: numbers_are_gapless
SELECT count() = max(number) AND count() = uniqExact(number) FROM invoices WHERE month IN (SELECT month FROM closes);
