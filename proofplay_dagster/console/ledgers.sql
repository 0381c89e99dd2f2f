-- name: entries
-- The batches in which a correction brings lines in again are no changes of their own.
WITH
    (SELECT max(batch) FROM loaded_batches) AS loaded,
    other_batches AS (
        SELECT batch, stored_at FROM raw_batches
        WHERE batch <= loaded AND batch NOT IN (SELECT arrayJoin(range(batch, toUInt32(last_batch + 1))) FROM corrections)
    )
SELECT toUnixTimestamp64Milli(at) AS at_ms, * EXCEPT at
FROM (
    SELECT
        loaded_at AS at, author, 'catalog_load' AS action, source AS subject, reason, '' AS month,
        CAST(NULL, 'Nullable(Decimal(38, 2))') AS amount, CAST(NULL, 'Nullable(UInt64)') AS lines,
        CAST(NULL, 'Nullable(Int64)') AS offset_ms
    FROM catalog_versions
    UNION ALL
    SELECT closed_at, closed_by, 'month_close', '', '', formatDateTime(month, '%Y-%m'), NULL, NULL, NULL FROM closes
    UNION ALL
    SELECT
        entered_at, author, concat('enter_', kind), order_id, reason, formatDateTime(month, '%Y-%m'),
        nullIf(if(withdraws = 0, amount, taken_back), 0), NULL, NULL
    FROM credits
    LEFT JOIN (SELECT number AS withdraws, amount AS taken_back FROM credits) AS earlier USING withdraws
    UNION ALL
    -- A make-good whose grant died halfway has neither its credit nor its order.
    SELECT granted_at, author, 'make_good', order_id, reason, '', nullIf(amount, 0), NULL, NULL
    FROM make_goods
    WHERE (order_id, reason) IN (SELECT order_id, reason FROM credits) OR airtime IN (SELECT order_id FROM catalog_orders)
    UNION ALL
    SELECT
        started_at, author, 'import',
        concat(arrayStringConcat(arraySlice(files, 1, 3), ', '), if(length(files) > 3, ', …', '')), '', '', NULL, NULL, NULL
    FROM imports
    UNION ALL
    SELECT
        made_at, author, CAST(kind AS String), coalesce(screen_id, concat('#', toString(coalesce(import_id, withdraws))), ''),
        reason, '', NULL, lines, offset_ms
    FROM corrections WHERE batch <= loaded
    UNION ALL
    SELECT any(stored_at), any(author), 'clock_offset', screen_id, '', '', NULL, NULL, offset_ms
    FROM (SELECT * FROM clock_corrections WHERE author != '') AS offsets
    JOIN other_batches USING batch
    GROUP BY batch, screen_id, offset_ms
    UNION ALL
    SELECT any(stored_at), '', 'reprocess', '', '', '', NULL, count(), NULL
    FROM reprocessed_lines
    JOIN other_batches USING batch
    GROUP BY batch
)
ORDER BY at DESC
LIMIT {most:UInt32};
