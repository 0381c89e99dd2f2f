-- Other systems' logs have local times. Read in a second zone, every play would shift and count again.
CREATE TABLE IF NOT EXISTS source_zones (
    screen_id String,
    timezone  String COMMENT 'The zone in which its logs were first imported'
) ENGINE = MergeTree ORDER BY screen_id SETTINGS $durable;
