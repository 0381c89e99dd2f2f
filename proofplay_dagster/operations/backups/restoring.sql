-- name: suspend_access
-- For the state. Any session, link, API key or enrolment code may have been ended since it was saved.
DELETE FROM passes;
UPDATE links SET revoked = 2 WHERE revoked = 0;
UPDATE api_keys SET held = 1;
DELETE FROM enrolment_codes WHERE used_ms IS NULL;
