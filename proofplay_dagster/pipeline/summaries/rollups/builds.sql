-- name: days
SELECT
    s.day AS day, s.edition AS edition, s.batch AS batch, s.catalog_version AS judged_by,
    r.generation AS generation, (r.edition, r.batch, r.judged_by, r.catalog_version) AS made_from
FROM summary_marks AS s
LEFT JOIN (SELECT * FROM rollup_marks FINAL) AS r ON s.day = r.day
WHERE s.day BETWEEN {first:Date} AND {last:Date}
ORDER BY day;

-- name: screens_with_lines
SELECT CAST(screen_id AS String) AS id FROM line_spans
WHERE hour BETWEEN {first_hour:UInt32} AND {last_hour:UInt32} AND batch > {after:UInt32} AND batch <= {through:UInt32}
GROUP BY screen_id;

-- name: amended_screens
-- A screen that is new to the catalogue has no billable plays until they are judged again.
SELECT
    first_day, groupUniqArray(CAST(screen_id AS String)) AS screen_ids,
    toBool(kind = 'screens' AND (action != 'changed' OR term = 'audience') AND (screen_id, version) IN (
        SELECT screen_id, version FROM catalog_screens WHERE replaces > 0)) AS alters_impressions
FROM catalog_changes
WHERE version > {after:UInt32} AND version <= {through:UInt32} AND kind IN ('screens', 'hours')
GROUP BY first_day, alters_impressions;
