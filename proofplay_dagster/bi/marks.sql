-- name: state
SELECT
    (SELECT max(version) FROM catalog_versions) AS version,
    (SELECT max(loaded_at) FROM catalog_versions) < now64(3) - toIntervalMillisecond({patience_ms:Int64}) AS is_version_old,
    (
        SELECT groupArray(day)
        FROM (
            SELECT arrayJoin(days) AS day, max(batch) AS last_batch FROM loaded_batches
            WHERE loaded_at < now64(3) - toIntervalMillisecond({patience_ms:Int64})
            GROUP BY day
        ) AS touched
        LEFT JOIN summary_marks USING day
        WHERE last_batch > batch
    ) AS overdue,
    toUnixTimestamp64Milli(now64(3)) AS asked_ms;

-- name: marks
SELECT day, inputs, digest, build FROM $data.marks FINAL WHERE view = {view:String};

-- name: publish
INSERT INTO $data.marks (view, day, inputs, digest, build, previous_build, stamp, data_through, checked_at, written_ns)
WITH (SELECT max(written_ns) FROM $data.marks WHERE view = {view:String}) AS latest_ns
SELECT
    {view:String}, day, inputs, digest, build, previous_build, {stamp:String}, fromUnixTimestamp64Milli({through_ms:Int64}),
    fromUnixTimestamp64Milli({asked_ms:Int64}), greatest(latest_ns + 1, toUInt64(toUnixTimestamp64Nano(now64(9))))
FROM published;

-- name: digests
SELECT day, toString((count(), sum(cityHash64(toString(tuple(* EXCEPT build)))))) AS digest
FROM $data.$view WHERE build = {build:UInt64} GROUP BY day;

-- name: unused_builds
-- A reader may have chosen a build just before the next was published, so that one stays for some minutes.
SELECT DISTINCT partition FROM system.parts
WHERE database = {data:String} AND table = {view:String} AND active AND partition NOT IN (
    SELECT toString(arrayJoin([build, if(written_ns > toUnixTimestamp(now() - 300) * 1e9, previous_build, 0)]))
    FROM $data.marks FINAL WHERE view = {view:String}
);

-- name: drop_build
ALTER TABLE $data.$view DROP PARTITION ID {partition:String};
