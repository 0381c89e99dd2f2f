-- The stage is kept for three days and read a batch at a time, so merging a full batch's part only writes its
-- lines once more. Small parts still merge. The others do not count toward ClickHouse's limit of 3,000.
ALTER TABLE staged_lines
MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 33554432, max_avg_part_size_for_too_many_parts = 4194304;
