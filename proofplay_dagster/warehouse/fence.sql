-- The table is tiny, and planning a filter or more threads would cost more than reading it whole.

-- name: check
(SELECT throwIf(maxIf(epoch, writer = '' OR writer = $writer) != $epoch, '$refusal') FROM writer_epochs SETTINGS max_threads = 1);

-- name: insert_rows
$insert SELECT * FROM input() WHERE $passed = 0;

-- name: insert_select
$insert SELECT * FROM (
$rows
) WHERE $passed = 0$settings;

-- name: unconditional
-- For a statement that takes no condition. The engine works out the subquery while it plans the first
-- statement, before it turns to the second.
INSERT INTO FUNCTION null('passed UInt8') SELECT $passed
PARALLEL WITH
$statement;
