-- name: add
INSERT INTO api_keys (name, digest, role, author, made_ms) VALUES (:name, :digest, :role, :author, :now_ms)
ON CONFLICT DO NOTHING RETURNING name;

-- name: revoke
DELETE FROM api_keys WHERE name = :name RETURNING name;

-- name: confirm
UPDATE api_keys SET held = 0 WHERE name = :name AND held = 1 RETURNING name;

-- name: listed
SELECT name, role, author AS added_by, made_ms AS added_at, used_ms AS last_used_at, held FROM api_keys ORDER BY name;

-- name: holder
SELECT name, role, used_ms FROM api_keys WHERE digest = :digest AND held = 0;

-- name: note_use
UPDATE api_keys SET used_ms = :now_ms WHERE digest = :digest;
