-- name: is_embedded
SELECT count() FROM system.functions WHERE name = 'chdb';

-- name: end_writers
-- A writer's full name is `database.name`, so a database's name alone stands for all its writers.
KILL QUERY $on_cluster
WHERE startsWith(JSONExtractString(Settings['log_comment'], 'writer') || '.', {writers:String} || '.') SYNC;

-- name: unsettled
-- Inserts that lack their quorum, and deletions that this replica has yet to carry out.
SELECT
    (
        SELECT count() FROM system.zookeeper
        WHERE name = 'status'
            AND path IN (SELECT zookeeper_path || '/quorum' FROM system.replicas WHERE database = currentDatabase())
    ) + (SELECT count() FROM system.mutations WHERE database = currentDatabase() AND NOT is_done);

-- name: replicated_tables
SELECT table FROM system.replicas WHERE database = currentDatabase();

-- name: fetch_missing
-- A consistent read checks only the last part of each partition.
SYSTEM SYNC REPLICA {table:Identifier} LIGHTWEIGHT;
