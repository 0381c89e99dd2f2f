-- name: screens
-- Each branch has at most one row for a screen, and zeros in the other branches' columns.
SELECT
    screen_id, max(place).1 AS venue, max(place).2 AS city, max(is_listed) AS listed,
    max(contact).1 AS contact_ms, max(contact).2 AS agent, max(contact).3 AS backlog, max(contact).4 AS clock,
    max(line_ms) AS last_line_ms, max(held) AS held_lines
FROM (
    SELECT screen_id, (toString(venue), toString(city)) AS place, true AS is_listed, (toInt64(0), '', '', '') AS contact,
        toInt64(0) AS line_ms, toUInt64(0) AS held
    FROM screen_terms(version = {version:UInt32})
    WHERE last_day >= {today:Date}
    ORDER BY first_day
    LIMIT 1 BY screen_id
    UNION ALL
    SELECT screen_id, ('', ''), false,
        (toUnixTimestamp64Milli(received_at), headers[{agent_header:String}], headers[{backlog_header:String}], headers[{clock_header:String}]),
        0, 0
    FROM screen_contacts FINAL
    UNION ALL
    -- Every screen in the gap map has a silence without end, which begins where its last line ended.
    SELECT toString(screen_id), ('', ''), false, (0, '', '', ''), start_ms, 0
    FROM gap_map WHERE kind = 'silent' AND day = {no_day:UInt16} AND end_ms = {no_end:Int64}
    UNION ALL
    SELECT toString(screen_id), ('', ''), false, (0, '', '', ''), 0, sum(line_count)
    FROM open_set_aside_lines WHERE reason IN ('wrong_clock', 'unverified_clock', 'in_the_future')
    GROUP BY screen_id
)
GROUP BY screen_id
HAVING $places
ORDER BY screen_id;
