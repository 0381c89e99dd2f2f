-- name: numbers_are_gapless
-- The first close after a restore may skip the numbers that were issued after the backup.
SELECT countIf(held != highest - lowest + 1 OR held != different OR lowest <= highest_before) = 0
FROM (
    SELECT min(number) AS lowest, max(number) AS highest, count() AS held, uniqExact(number) AS different,
           lagInFrame(highest) OVER (ORDER BY month) AS highest_before
    FROM invoices WHERE month IN (SELECT month FROM closes)
    GROUP BY month
);
