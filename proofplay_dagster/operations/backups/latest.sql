-- name: books
-- Rows are only ever added to these tables, and to those below.
SELECT toString(((SELECT count() FROM closes), (SELECT count() FROM subscriptions), (SELECT count() FROM mail_attempts)));

-- name: ledgers
SELECT toString((
    (SELECT count() FROM closes), (SELECT count() FROM credits), (SELECT count() FROM catalog_versions),
    (SELECT count() FROM corrections), (SELECT count() FROM make_goods)
));

-- name: rows
SELECT * FROM {table:Identifier};
