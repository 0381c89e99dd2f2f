-- Invoices by item, with a discount, charges and a due date, and what the venues earned. A close writes all
-- of these before its row of closes, as in 0004_billing. Each default is what an earlier row means.

ALTER TABLE closes
    ADD COLUMN IF NOT EXISTS rules UInt8 DEFAULT 1 COMMENT 'The version of the rules that judged and priced them';

ALTER TABLE invoices
    ADD COLUMN IF NOT EXISTS discount Decimal(38, 2) COMMENT 'The agency''s, on the total',
    ADD COLUMN IF NOT EXISTS charges Decimal(38, 2) COMMENT 'Fees',
    ADD COLUMN IF NOT EXISTS due_on Nullable(Date) COMMENT 'The month''s last day plus the order''s due_days',
    ADD COLUMN IF NOT EXISTS campaign String COMMENT 'As of the month''s last day',
    ADD COLUMN IF NOT EXISTS agency String COMMENT 'Likewise',
    ADD COLUMN IF NOT EXISTS agency_tax_id String COMMENT 'Likewise';

ALTER TABLE invoices
    COMMENT COLUMN pricing '`per_play`, `cpm` or `flat`, or `mixed` if the items differ in price',
    COMMENT COLUMN unit_price 'Of a play, or of an impression for `cpm`, rounded. 0 if `mixed`',
    COMMENT COLUMN payable 'total - discount + charges - credits';

ALTER TABLE earlier_deliveries ADD COLUMN IF NOT EXISTS discount Decimal(38, 2);

ALTER TABLE credits
    COMMENT COLUMN kind '`credit`, `charge`, `waiver`, `adjustment_waiver` or `withdrawal`',
    COMMENT COLUMN amount 'Of a credit or a charge. A waiver is worth whatever the close finds';

-- The rows of an invoice add up to its amount. Those closed under rule 1 have none.
CREATE TABLE IF NOT EXISTS invoice_items (
    month          Date,
    order_id       String,
    position       UInt32 COMMENT 'Its place on the invoice',
    item           UInt64,
    name           String,
    kind           String COMMENT '`delivery`, or the `rest` of a flat price',
    pricing        String,
    price          Nullable(Decimal(38, 9)) COMMENT 'Of a play, or of a thousand impressions. Null for a rest',
    billable_plays Int64,
    billed_units   Decimal(38, 6),
    bonus_units    Decimal(38, 6),
    amount         Decimal(38, 2)
) ENGINE = MergeTree ORDER BY (month, order_id, position) SETTINGS $durable;

-- The months that an invoice's adjustment is for. They add up to it. Those closed under rule 1 have none.
CREATE TABLE IF NOT EXISTS invoice_adjustments (
    month        Date,
    order_id     String,
    for_month    Date,
    and_before   Bool COMMENT 'Whether it is for all months up to for_month, which cannot be told apart',
    billed_units Decimal(38, 6) COMMENT 'Beyond those that earlier invoices had counted',
    amount       Decimal(38, 2)
) ENGINE = MergeTree ORDER BY (month, order_id, for_month) SETTINGS $durable;

-- What a close found that an order had earned a venue, net of the discount, beyond the rows before it.
CREATE TABLE IF NOT EXISTS venue_earnings (
    month      Date COMMENT 'Of the close',
    order_id   String,
    venue      String,
    city       String,
    is_earlier Bool COMMENT 'From before the first closed month',
    is_stated  Bool COMMENT 'Settled by another system, or invoiced before there were statements',
    earned     Decimal(38, 12)
) ENGINE = MergeTree ORDER BY (order_id, month, venue, city) SETTINGS $durable;

CREATE TABLE IF NOT EXISTS venue_statements (
    month           Date,
    venue           String COMMENT 'Empty for the screens that have none',
    city            String,
    owner           String COMMENT 'As of the month''s last day, as are the next three',
    tax_id          String,
    revenue_share   Decimal(18, 6) COMMENT 'Percent',
    minimum         Decimal(38, 2),
    revenue         Decimal(38, 2) COMMENT 'A month''s add up to its invoices'' total - discount',
    share           Decimal(38, 2) COMMENT 'revenue_share of revenue',
    brought_forward Decimal(38, 2) COMMENT 'The negative share of earlier months',
    owed            Decimal(38, 2) COMMENT 'The greater of minimum and share + brought_forward',
    carried_forward Decimal(38, 2) COMMENT 'share + brought_forward, if that is negative'
) ENGINE = MergeTree ORDER BY (month, venue, city) SETTINGS $durable;

-- The screens of a day whose summaries a recount of their lines has borne out. It only spares a close work.
CREATE TABLE IF NOT EXISTS recounted_days (
    day             Date,
    batch           UInt32 COMMENT 'The last batch that the recount read',
    catalog_version UInt32,
    rules           UInt8,
    screen_ids      Array(String),
    fingerprints    Array(UInt64) COMMENT 'Of each screen''s billable plays and impressions by order and item',
    recounted_at    DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = ReplacingMergeTree(recounted_at) ORDER BY day SETTINGS $durable;
