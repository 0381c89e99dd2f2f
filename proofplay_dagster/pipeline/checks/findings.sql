-- name: standing
SELECT toString(f.check) AS check, subject, problem, run_id FROM check_findings AS f FINAL WHERE problem != '' ORDER BY check, subject;
