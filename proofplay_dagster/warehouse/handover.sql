-- name: this_home
(SELECT {home:String} AS id, '' AS place);

-- name: latest
SELECT id, place, (SELECT maxIf(epoch, writer = '' OR writer = {writer:String}) FROM writer_epochs) AS epoch
FROM $owner SETTINGS max_threads = 1;

-- name: raise
-- The number is fixed beforehand, so this does no harm if it comes late itself. The home is checked again,
-- in case the number was read during a take-over.
INSERT INTO writer_epochs SELECT {writer:String}, {epoch:UInt64} FROM $owner WHERE id = {home:String};

-- name: above_all
-- Also above those that are being raised at this moment.
SELECT max(epoch) + 1000000 FROM writer_epochs;

-- name: raise_all
INSERT INTO writer_epochs SELECT '', {epoch:UInt64};

-- name: end_running
KILL QUERY $on_cluster
WHERE current_database = {database:String} AND arrayExists(
    held -> ({writer:String} = '' OR held.1 = {writer:String}) AND held.2 < {epoch:UInt64},
    JSONExtractKeysAndValues(Settings['log_comment'], 'epochs', 'UInt64')
) SYNC;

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
