-- name: record
INSERT INTO changes VALUES (:now_ms, :author, :action, :subject);

-- name: changes
SELECT at_ms, author, action, subject FROM changes ORDER BY rowid DESC;
