-- name: make
INSERT INTO links VALUES (:id, :order_id, :author, :now_ms, :now_ms + :lasts_ms, 0);

-- name: revoke
UPDATE links SET revoked = 1 WHERE id = :id AND revoked != 1 RETURNING order_id;

-- name: held
-- `revoked` is 1 for a link that was revoked, and 2 for one that a restore has put on hold.
SELECT id, order_id, author, made_ms AS made_at, expires_ms AS expires_at FROM links
WHERE revoked = 2 AND expires_ms > :now_ms ORDER BY order_id, made_ms;

-- name: confirm
UPDATE links SET revoked = 0 WHERE id = :id AND revoked = 2 RETURNING order_id;

-- name: of_order
SELECT * FROM links WHERE order_id = :order_id AND revoked = 0 AND expires_ms > :now_ms ORDER BY made_ms DESC;

-- name: live
SELECT * FROM links WHERE id = :id AND revoked = 0 AND expires_ms > :now_ms;
