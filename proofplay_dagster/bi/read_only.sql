-- name: parse
-- The text that runs is the one that was looked at: one statement, without comments.
WITH formatQuerySingleLine({text:String}) AS formatted
SELECT formatted, parseQueryToJSON(formatted) AS tree;

-- name: refused_functions
-- All that compute a value from their arguments alone are allowed. Others read files, tables, dictionaries
-- or the server's settings, or call other services.
WITH refused AS (
    SELECT name FROM system.functions
    WHERE alias_to = '' AND NOT has({functions:Array(String)}, name) AND NOT has({categories:Array(String)}, categories)
)
SELECT lower(name) AS folded FROM system.functions WHERE name IN refused OR alias_to IN refused;

-- name: databases
SELECT name FROM system.databases;
