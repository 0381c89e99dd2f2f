-- The books are only ever added to, under the catalogue's lock. A close writes its invoices and
-- earlier_deliveries, then its row of closes. Until that row they count for nothing, and the next
-- close deletes them. A month is stored as its first day.

CREATE TABLE IF NOT EXISTS closes (
    month           Date,
    batch           UInt32 COMMENT 'The last batch whose lines its invoices count',
    catalog_version UInt32 COMMENT 'The catalogue that judged and priced them',
    earlier         String COMMENT '`bill`, `settled` or empty: for new plays from before the first closed month',
    closed_by       String,
    closed_at       DateTime64(3, 'UTC')
) ENGINE = MergeTree ORDER BY month SETTINGS $durable;

CREATE TABLE IF NOT EXISTS invoices (
    number         UInt64 COMMENT 'From 1, with no gaps',
    month          Date COMMENT 'Its first day',
    order_id       String COMMENT 'The order',
    advertiser     String COMMENT 'As of the month''s last day',
    tax_id         String COMMENT 'Likewise',
    seller         String COMMENT 'Likewise',
    makes_good     String COMMENT 'The order that this airtime compensates, or empty',
    pricing        String COMMENT '`per_play`, `cpm` or `flat`',
    unit_price     Decimal(38, 9) COMMENT 'Of a play, or of an impression for `cpm`. Rounded, for the eye only',
    billable_plays Int64 COMMENT 'Of this month, bonus included',
    billed_units   Decimal(38, 6) COMMENT 'Of this month, within the contract',
    bonus_units    Decimal(38, 6) COMMENT 'Of this month, past the contract',
    late_units     Decimal(38, 6) COMMENT 'Billed units of earlier months that no invoice had counted',
    rates          String COMMENT 'The billed units at each price, in words',
    amount         Decimal(38, 2) COMMENT 'For this month''s units',
    adjustment     Decimal(38, 2) COMMENT 'For earlier months, as known at this close',
    total          Decimal(38, 2) COMMENT 'amount + adjustment',
    credits        Decimal(38, 2) COMMENT 'Credits and waivers',
    payable        Decimal(38, 2) COMMENT 'total - credits'
) ENGINE = MergeTree ORDER BY (month, order_id) SETTINGS $durable;

-- What a close found from before the first closed month, beyond what the closes before it had found.
-- It was billed or left to another system, as closes.earlier says.
CREATE TABLE IF NOT EXISTS earlier_deliveries (
    month        Date COMMENT 'Of the close',
    order_id     String,
    plays        Int64,
    billed_units Decimal(38, 6),
    amount       Decimal(38, 2)
) ENGINE = MergeTree ORDER BY (month, order_id) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS credits (
    number     UInt64 COMMENT 'From 1',
    month      Date COMMENT 'The month that was open to it',
    order_id   String,
    kind       String COMMENT '`credit`, `waiver`, `adjustment_waiver` or `withdrawal`',
    amount     Decimal(38, 2) COMMENT 'Of a credit. A waiver is worth whatever the close finds',
    withdraws  UInt64 COMMENT 'Of a withdrawal: the entry that no longer counts',
    reason     String,
    author     String,
    entered_at DateTime64(3, 'UTC')
) ENGINE = MergeTree ORDER BY number SETTINGS $durable;
