"""The kinds of alert, in the groups by which they can be routed. `docs/operations/alerts.md` has each."""

GROUPS = {
    "screens": ("screen_silent", "screen_dark", "silent_screens_jump", "shared_screen"),
    "orders": ("order_not_started", "order_behind", "wrong_creative"),
    "system": (
        "import_stalled",
        "lag_near_retention",
        "broker_refusing",
        "uploads_refused",
        "dead_letters",
        "warehouse_down",
        "part_down",
        "low_disk",
        "run_failed",
        "check_failed",
        "set_aside_jump",
        "import_failed",
        "uploads_expired",
        "topic_recreated",
        "broker_restored",
        "server_clock",
        "warehouse_behind",
        "uploads_missing",
        "gap_map_stalled",
        "backup_overdue",
        "backup_failed",
        "cannot_check",
    ),
}

KINDS = frozenset(kind for group in GROUPS.values() for kind in group)

# Thousands of these can start at once, so all that one look finds share a message. Its first line, by state:
DIGESTS = {
    "screen_silent": {
        "firing": "Screens that have gone silent, the most money first",
        "cleared": "Screens that are heard again, or no longer expected to play",
    },
    "screen_dark": {
        "firing": "Screens that are online but air nothing, the most money first",
        "cleared": "Screens that air again, or are no longer expected to",
    },
    "order_not_started": {
        "firing": "Items with no billable play after a whole day in flight",
        "cleared": "Items that have started, or are no longer in flight",
    },
    "order_behind": {
        "firing": "Items that are falling behind, the furthest first",
        "cleared": "Items that have caught up, or are no longer in flight",
    },
    "wrong_creative": {
        "firing": "Orders that aired a wrong creative, which is not billed",
        "cleared": "Orders with no wrong creative today or yesterday",
    },
}
