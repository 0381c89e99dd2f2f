-- The state's tables, in SQL that SQLite and PostgreSQL both take. Every process runs this once.
-- A table comes after those that it refers to, and is backed up and moved with no further code.
-- Instants are Unix milliseconds. Tokens are kept as their SHA-256.
CREATE TABLE IF NOT EXISTS users (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    role TEXT NOT NULL,
    password_hash TEXT  -- Null for someone who only comes in by a one-time link.
);
CREATE TABLE IF NOT EXISTS passes (
    digest TEXT PRIMARY KEY,
    kind TEXT NOT NULL,  -- A `session`, or a one-time `login_link`.
    name TEXT NOT NULL COLLATE NOCASE REFERENCES users ON DELETE CASCADE,
    expires_ms BIGINT NOT NULL
);
CREATE TABLE IF NOT EXISTS attempts (name TEXT NOT NULL COLLATE NOCASE, address TEXT NOT NULL, at_ms BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS links (
    id TEXT PRIMARY KEY,
    order_id TEXT NOT NULL,
    author TEXT NOT NULL,
    made_ms BIGINT NOT NULL,
    expires_ms BIGINT NOT NULL,
    revoked BIGINT NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS api_keys (
    name TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    author TEXT NOT NULL,
    made_ms BIGINT NOT NULL,
    used_ms BIGINT,
    held BIGINT NOT NULL DEFAULT 0  -- 1 from a restore until someone confirms it.
);
CREATE TABLE IF NOT EXISTS changes (at_ms BIGINT NOT NULL, author TEXT NOT NULL, action TEXT NOT NULL, subject TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS enrolment_codes (
    digest TEXT PRIMARY KEY,
    screen_id TEXT NOT NULL,
    author TEXT NOT NULL,
    expires_ms BIGINT NOT NULL,
    used_ms BIGINT,
    attempt TEXT  -- A hash that only the player that used the code can give again.
);
CREATE INDEX IF NOT EXISTS enrolment_codes_by_screen ON enrolment_codes (screen_id);
