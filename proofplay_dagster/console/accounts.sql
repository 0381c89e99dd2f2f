-- name: users
SELECT name, role, password_hash IS NOT NULL AS has_password FROM users ORDER BY name;

-- name: user
SELECT * FROM users WHERE name = :name;

-- name: add
INSERT INTO users VALUES (:name, :role, :password_hash) ON CONFLICT DO NOTHING RETURNING name;

-- name: set_password
UPDATE users SET password_hash = :password_hash WHERE name = :name RETURNING name;

-- name: set_role
UPDATE users SET role = :role WHERE name = :name RETURNING name;

-- name: remove
DELETE FROM users WHERE name = :name RETURNING name;

-- name: issue
-- Only while the password is the one that was checked.
INSERT INTO passes
SELECT :digest, :kind, name, :now_ms + :lasts_ms FROM users
WHERE name = :name AND coalesce(password_hash, '') = coalesce(:password_hash, '');

-- name: holder
SELECT users.name, role FROM passes JOIN users USING (name)
WHERE digest = :digest AND kind = :kind AND expires_ms > :now_ms;

-- name: spend
DELETE FROM passes WHERE digest = :digest AND kind = :kind AND expires_ms > :now_ms RETURNING name;

-- name: end_passes
DELETE FROM passes WHERE name = :name;

-- name: drop_expired
DELETE FROM passes WHERE expires_ms <= :now_ms;

-- name: forget_old_attempts
DELETE FROM attempts WHERE at_ms <= :now_ms - :window_ms;

-- name: attempt
INSERT INTO attempts
SELECT :name, :address, :now_ms
WHERE (SELECT count(*) FROM attempts WHERE name = :name) < :a_name
    AND (SELECT count(*) FROM attempts WHERE address = :address) < :an_address
RETURNING name;

-- name: forgive
DELETE FROM attempts WHERE name = :name;
