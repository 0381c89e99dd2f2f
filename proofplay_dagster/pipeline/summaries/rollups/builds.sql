-- name: days
SELECT
    s.day AS day, (s.batch, s.catalog_version, s.rules, s.edition) AS summaries,
    r.generation AS build, (r.batch, r.judged_by, r.rules, r.edition) AS made_from, r.catalog_version AS catalog_version
FROM summary_marks AS s
LEFT JOIN (SELECT * FROM rollup_marks FINAL) AS r ON s.day = r.day
WHERE s.day BETWEEN {first:Date} AND {last:Date}
ORDER BY day;

-- name: screens_with_lines
-- An airing of the hour before the day may overlap the day's first.
SELECT CAST(screen_id AS String) AS id FROM line_spans
WHERE hour BETWEEN intDiv({start_ms:Int64}, 3600000) - 1 AND intDiv({end_ms:Int64} - 1, 3600000)
    AND batch > {after:UInt32} AND batch <= {through:UInt32}
GROUP BY screen_id
UNION DISTINCT
SELECT screen_id FROM corrected_days WHERE day = {day:Date} AND batch > {after:UInt32} AND batch <= {through:UInt32};

-- name: amended_screens
SELECT first_day, groupUniqArray(CAST(screen_id AS String)) AS screen_ids
FROM catalog_changes
WHERE version > {after:UInt32} AND version <= {through:UInt32} AND kind IN ('screens', 'hours')
GROUP BY first_day;
