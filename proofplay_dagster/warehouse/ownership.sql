-- name: claim
-- A view, as the server decides between two that create one at once, and it is no data for a backup to copy.
-- A bound value would become a parameter of the view, so these two are filled in, as hexadecimal.
CREATE VIEW IF NOT EXISTS owning_home AS SELECT unhex('$id') AS id, unhex('$place') AS place;

-- name: replace
CREATE OR REPLACE VIEW owning_home AS SELECT unhex('$id') AS id, unhex('$place') AS place;

-- name: owner
SELECT id FROM owning_home;
