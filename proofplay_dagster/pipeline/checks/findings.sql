-- name: standing
SELECT toString(f.check) AS check, subject, problem, run_id
FROM check_findings AS f FINAL
WHERE problem != '' AND (empty({checks:Array(String)}) OR has({checks:Array(String)}, f.check)) AND {subject:String} IN ('', subject)
ORDER BY check, subject;
