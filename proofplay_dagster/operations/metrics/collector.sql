-- name: lines
SELECT sum(accepted) AS accepted, sum(duplicates) AS duplicate, sum(set_aside) AS set_aside FROM staged_batches;

-- name: set_aside
SELECT toString(reason) AS reason, sum(line_count) AS lines FROM open_set_aside_lines GROUP BY reason;
