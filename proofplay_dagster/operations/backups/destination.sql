-- name: identity
-- It is the same on every replica, and another in a database that was made anew.
SELECT toString(uuid) FROM system.tables WHERE database = currentDatabase() AND name = 'migrations';
