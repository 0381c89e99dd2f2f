-- name: forget_expired
DELETE FROM enrolment_codes WHERE expires_ms <= :now_ms;

-- name: make
INSERT INTO enrolment_codes (digest, screen_id, author, expires_ms) VALUES (:digest, :screen_id, :author, :expires_ms);

-- name: find
SELECT * FROM enrolment_codes WHERE digest = :digest AND expires_ms > :now_ms;

-- name: use
UPDATE enrolment_codes SET used_ms = :used_ms, attempt = :attempt WHERE digest = :digest;

-- name: cancel
DELETE FROM enrolment_codes WHERE screen_id = :screen_id AND used_ms IS NULL AND expires_ms > :now_ms RETURNING digest;

-- name: open
SELECT screen_id, max(expires_ms) AS expires_ms FROM enrolment_codes
WHERE used_ms IS NULL AND expires_ms > :now_ms GROUP BY screen_id;

-- name: record
INSERT INTO changes (at_ms, author, action, subject) VALUES (:now_ms, :author, :action, :subject);
