-- name: condition
(empty({screens:Array(String)}) OR screen_id IN {screens:Array(String)})
AND (empty({venues:Array(String)}) OR venue IN {venues:Array(String)})
AND (empty({cities:Array(String)}) OR city IN {cities:Array(String)});

-- name: names
SELECT groupUniqArray(venue) AS venue, groupUniqArray(city) AS city FROM screen_terms(version = {version:UInt32});

-- name: unlisted_screens
SELECT arrayJoin({screens:Array(String)}) AS id
WHERE id NOT IN (SELECT screen_id FROM screen_terms(version = {version:UInt32}) WHERE screen_id IN {screens:Array(String)});

-- name: unheard_screens
SELECT arrayJoin({screens:Array(String)}) AS id
WHERE id NOT IN (SELECT screen_id FROM line_spans WHERE screen_id IN {screens:Array(String)})
    AND id NOT IN (SELECT screen_id FROM set_aside_lines WHERE screen_id IN {screens:Array(String)});
