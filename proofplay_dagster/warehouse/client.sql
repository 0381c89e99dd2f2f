-- name: owning_home
SELECT id, place FROM owning_home;

-- name: end_writers
-- A writer's full name is `database.name`, so a database's name alone stands for all its writers.
KILL QUERY WHERE startsWith(JSONExtractString(Settings['log_comment'], 'writer') || '.', {writers:String} || '.') SYNC;
