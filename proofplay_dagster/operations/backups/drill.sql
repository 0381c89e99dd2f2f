-- name: check
CHECK TABLE {table:Identifier};

-- name: hashes
SELECT cityHash64(toString(tuple(*))) FROM {table:Identifier};
