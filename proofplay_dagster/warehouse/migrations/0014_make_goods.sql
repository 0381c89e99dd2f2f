-- A make-good says how many of its units are for each item of its order.

ALTER TABLE make_goods
    ADD COLUMN IF NOT EXISTS items Array(UInt64) DEFAULT [1] COMMENT 'The items that fell short',
    ADD COLUMN IF NOT EXISTS item_units Array(UInt64) DEFAULT [units] COMMENT 'The units of each, which add up to `units`';
