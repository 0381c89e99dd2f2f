-- What the main tables should hold, what they do hold, and what the checks have found wrong.

CREATE TABLE IF NOT EXISTS line_checksums (
    day        Date COMMENT 'The network day on which the lines start',
    batch      UInt32 COMMENT 'The import batch that loaded them',
    name       LowCardinality(String) COMMENT '`plays` or `screen_events`',
    lines      UInt64 COMMENT 'How many it loaded',
    airtime_ms UInt64 COMMENT 'The sum of their durations',
    identities UInt64 COMMENT 'The sum of a hash of each line''s screen, start, boot and seq',
    contents   UInt64 COMMENT 'The sum of a hash of each whole line but its UUID. 0 if lines were lost before it was taken',
    revision   UInt64 COMMENT '0, or the Unix milliseconds of the rebuild that replaced the lines'
) ENGINE = ReplacingMergeTree(revision) ORDER BY (day, batch, name) SETTINGS $durable;

-- A part never changes, so what it adds up to is read once. Emptying this table only costs time.
CREATE TABLE IF NOT EXISTS part_checksums (
    part       UInt64 COMMENT 'A hash of the part''s files',
    name       LowCardinality(String) COMMENT '`plays`, `screen_events`, or the name of a summary',
    day        Date COMMENT 'The network day',
    edition    UInt32 COMMENT 'Of a summary',
    lines      Int64 COMMENT 'Lines, or the airings that a summary counts',
    airtime_ms Int64 COMMENT 'The sum of their durations',
    contents   UInt64 COMMENT 'As in line_checksums. 0 for a summary'
) ENGINE = ReplacingMergeTree ORDER BY (part, name, day, edition) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS check_findings (
    check    LowCardinality(String) COMMENT 'The asset and its check, such as `plays:lines_reconcile`',
    subject  String COMMENT 'The day, month or batches that failed it',
    problem  String COMMENT 'What is wrong and what to do, or empty once it has been mended',
    run_id   String COMMENT 'The Dagster run that found it, if any',
    found_at DateTime64(6, 'UTC') DEFAULT now64(6) COMMENT 'The latest row of a check and subject stands'
) ENGINE = ReplacingMergeTree(found_at) ORDER BY (check, subject) SETTINGS $durable;
