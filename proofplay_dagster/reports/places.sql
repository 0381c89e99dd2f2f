-- name: condition
(empty({screens:Array(String)}) OR screen_id IN {screens:Array(String)})
AND (empty({venues:Array(String)}) OR venue IN {venues:Array(String)})
AND (empty({cities:Array(String)}) OR city IN {cities:Array(String)});

-- name: names
SELECT groupUniqArray(venue) AS venue, groupUniqArray(city) AS city FROM screen_terms(version = {version:UInt32});
