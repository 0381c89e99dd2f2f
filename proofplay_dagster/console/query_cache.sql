-- name: state
SELECT
    (SELECT groupArray((day, edition, batch, catalog_version)) FROM (SELECT * FROM summary_marks ORDER BY day)) AS marks,
    (SELECT max(version) FROM catalog_versions) AS version,
    (SELECT max(batch) FROM loaded_batches) AS batch,
    (SELECT count() FROM closes) AS closes,
    (SELECT count() FROM credits) AS credits,
    (SELECT max(end_ms) FROM gap_entries WHERE kind = 'mark') AS heard_ms,
    (SELECT sum(copies) FROM gap_entries) AS gap_entries;
