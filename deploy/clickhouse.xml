<!-- By default, ClickHouse keeps its logs about itself for good, and they soon outgrow the plays. -->
<clickhouse>
    <logger><level>information</level></logger>
    <query_log><ttl>event_date + INTERVAL 7 DAY</ttl></query_log>
    <part_log><ttl>event_date + INTERVAL 7 DAY</ttl></part_log>
    <error_log><ttl>event_date + INTERVAL 7 DAY</ttl></error_log>
    <asynchronous_metric_log remove="remove"/>
    <background_schedule_pool_log remove="remove"/>
    <metric_log remove="remove"/>
    <processors_profile_log remove="remove"/>
    <query_metric_log remove="remove"/>
    <query_views_log remove="remove"/>
    <text_log remove="remove"/>
    <trace_log remove="remove"/>
</clickhouse>
