-- name: limits
SET idle_session_timeout = :lease_ms; SET lock_timeout = :wait_ms; SET statement_timeout = 0;

-- name: take
SELECT pg_advisory_lock(hashtextextended('proofplay lock ' || :name, 0));

-- name: speak
SELECT 1;

-- name: release
SELECT pg_advisory_unlock_all();
