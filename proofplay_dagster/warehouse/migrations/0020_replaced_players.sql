-- An upload of a player that has been replaced says nothing of the screen, whose new player may be dead.
DROP VIEW IF EXISTS screen_contacts_feed SYNC;

CREATE MATERIALIZED VIEW IF NOT EXISTS screen_contacts_feed TO screen_contacts AS
SELECT screen_id, received_at, headers FROM raw_uploads
WHERE source = 'player' AND screen_id != '' AND NOT hasAny(mapKeys(headers), ['import', 'author', 'Proofplay-Replaced'])
    AND received_at < now() + INTERVAL 1 DAY;
