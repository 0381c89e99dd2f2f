"""The product's codes, in the reader's words."""

from proofplay_dagster.console.language import gettext, wording
from proofplay_dagster.reports.airings import UNBILLED


def N_(message: str) -> str:
    """Marks a message for translation, which happens when it is shown."""
    return message


_LABELS = {
    "closed": N_("Closed"),
    "covered": N_("Playing"),
    "pipeline": N_("Our pipeline"),
    "lost": N_("Lost lines"),
    "lost_start": N_("Lost start"),
    "held": N_("Held"),
    "power_cut": N_("Power cut"),
    "dark": N_("Dark"),
    "silent": N_("Silent"),
    "running_after_end": N_("Airing after its end"),
    "not_started": N_("Not started"),
    "behind": N_("Behind"),
    "ended_short": N_("Ended short"),
    "first_day": N_("First day"),
    "on_track": N_("On track"),
    "delivered": N_("Delivered"),
    "billable": N_("Billable"),
    "house": N_("House content"),
    "unreadable_message": N_("Unreadable upload"),
    "unreadable": N_("Unreadable line"),
    "wrong_screen": N_("Names another screen"),
    "unknown_type": N_("Unknown type"),
    "ends_before_start": N_("Ends before it starts"),
    "too_long": N_("Over an hour long"),
    "wrong_clock": N_("Wrong clock"),
    "unverified_clock": N_("Unverified clock"),
    "before_first_day": N_("Before the first day"),
    "in_the_future": N_("In the future"),
    "conflict": N_("Conflicts with an earlier line"),
    "ambiguous_time": N_("Ambiguous local time"),
    "not_one_play": N_("A total, not one play"),
    "not_imported": N_("Not imported yet"),
    "not_summarized": N_("Not summarized yet"),
    "set_aside": N_("Set aside"),
    "unbilled": N_("Not billable"),
    "broker_unreachable": N_("The broker is not answering"),
    "uploads": N_("uploads"),
    "days": N_("days"),
    "lines": N_("lines"),
    "plays": N_("plays"),
    "impressions": N_("impressions"),
    "screens": N_("screens"),
    "orders": N_("orders"),
    "bookings": N_("bookings"),
    "hours": N_("hours"),
    "added": N_("Added"),
    "changed": N_("Changed"),
    "removed": N_("Removed"),
    "boot": N_("Player started"),
    "clock": N_("Clock set"),
    "dropped": N_("Player lost lines"),
    "heartbeat": N_("Heartbeat"),
    "shutdown": N_("Player shut down"),
    "monday": N_("Mon"),
    "tuesday": N_("Tue"),
    "wednesday": N_("Wed"),
    "thursday": N_("Thu"),
    "friday": N_("Fri"),
    "saturday": N_("Sat"),
    "sunday": N_("Sun"),
    "user_add": N_("Added a user"),
    "user_set_password": N_("Set a password"),
    "user_set_role": N_("Changed a role"),
    "user_remove": N_("Removed a user"),
    "link_make": N_("Made an advertiser's link"),
    "link_revoke": N_("Revoked an advertiser's link"),
    "catalog_load": N_("Changed the catalogue"),
    "month_close": N_("Closed a month"),
}

_MEANINGS = {
    "pipeline": N_("Uploads that our side has not imported, or has lost"),
    "lost": N_("Lines are missing between two that arrived"),
    "lost_start": N_("The first lines after the player started are missing"),
    "held": N_("The lines arrived, but were set aside"),
    "power_cut": N_("The player stopped without shutting down"),
    "dark": N_("Nothing aired, and no line is missing"),
    "silent": N_("Not heard from since. It may be playing offline"),
}


def label(code: str) -> str:
    if code in UNBILLED:
        return wording()(code)
    return gettext(_LABELS[code]) if code in _LABELS else code


def meaning(code: str) -> str:
    return gettext(_MEANINGS[code]) if code in _MEANINGS else wording()(f"{code}_meaning")
