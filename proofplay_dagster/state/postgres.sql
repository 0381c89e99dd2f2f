-- name: one_at_a_time
SELECT pg_advisory_xact_lock(hashtextextended('proofplay transaction', 0));

-- name: snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;

-- name: exists
SELECT to_regclass('proofplay.network') IS NOT NULL AS found;

-- name: create
-- What only this side needs. `schema.sql` follows it.
DROP SCHEMA IF EXISTS proofplay CASCADE;
CREATE SCHEMA proofplay;
CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE network (identity TEXT NOT NULL, keys TEXT NOT NULL, timezone TEXT NOT NULL);
CREATE TABLE documents (name TEXT PRIMARY KEY, content BYTEA NOT NULL, written_at TIMESTAMPTZ NOT NULL);
INSERT INTO network VALUES (:identity, :keys, :timezone);

-- name: number_changes
-- SQLite gives every table this column.
ALTER TABLE changes ADD COLUMN rowid BIGINT GENERATED ALWAYS AS IDENTITY;

-- name: network
SELECT * FROM network;

-- name: read
SELECT content FROM documents WHERE name = :name;

-- name: write
INSERT INTO documents VALUES (:name, :content, now())
ON CONFLICT (name) DO UPDATE SET content = excluded.content, written_at = now();

-- name: remove
DELETE FROM documents WHERE name = :name;

-- name: sweep
DELETE FROM documents WHERE starts_with(name, :prefix) AND written_at < now() - make_interval(secs => :seconds);

-- name: names
SELECT name FROM documents;
