-- name: owning_home
SELECT id, place FROM owning_home;
