-- name: has_content
SELECT (SELECT count() FROM catalog_versions) + (SELECT count() FROM raw_batches) > 0;
