-- name: make
INSERT INTO links VALUES (:id, :order_id, :author, :now_ms, :now_ms + :lasts_ms, 0);

-- name: revoke
UPDATE links SET revoked = 1 WHERE id = :id AND NOT revoked RETURNING order_id;

-- name: of_order
SELECT * FROM links WHERE order_id = :order_id AND NOT revoked AND expires_ms > :now_ms ORDER BY made_ms DESC;

-- name: live
SELECT * FROM links WHERE id = :id AND NOT revoked AND expires_ms > :now_ms;
