"""The product's codes, in the reader's words."""

import re
from decimal import Decimal

from proofplay_dagster.translation.language import N_, Language

_LABELS = {
    "closed": N_("Closed"),
    "covered": N_("Playing"),
    "unknown": N_("Not known yet"),
    "outside": N_("Outside the period"),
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
    "uncapped": N_("No cap"),
    "upcoming": N_("Upcoming"),
    "delivered": N_("Delivered"),
    "cancelled": N_("Cancelled"),
    "billable": N_("Billable"),
    "house": N_("House content"),
    "partial": N_("Cut short"),
    "unknown_order": N_("Order not entered"),
    "unknown_screen": N_("Screen not listed"),
    "outside_flight": N_("Outside the flight"),
    "not_booked": N_("Screen not booked"),
    "closed_hours": N_("Outside opening hours"),
    "short": N_("Too short"),
    "overlap": N_("Overlapping"),
    "outside_daypart": N_("Outside the daypart"),
    "wrong_creative": N_("Wrong creative"),
    "voided": N_("Voided"),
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
    "import_failed": N_("An upload that the import failed on"),
    "unmapped_id": N_("No order is mapped to its id"),
    "overlay": N_("An overlay above other plays"),
    "second_player": N_("From a frame's second player"),
    "replaced_player": N_("After its player was replaced"),
    "not_imported": N_("Not imported yet"),
    "not_mapped": N_("Not in the gap map yet"),
    "without_audience": N_("Counted as one impression, for lack of an audience"),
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
    "items": N_("items"),
    "creatives": N_("creatives"),
    "audience": N_("audience"),
    "venues": N_("venues"),
    "network": N_("network"),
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
    "api_key_add": N_("Added an API key"),
    "api_key_confirm": N_("Confirmed an API key after a restore"),
    "api_key_revoke": N_("Revoked an API key"),
    "link_make": N_("Made an advertiser's link"),
    "link_confirm": N_("Confirmed an advertiser's link after a restore"),
    "link_revoke": N_("Revoked an advertiser's link"),
    "enrol_codes": N_("Made enrolment codes"),
    "enrol_cancel": N_("Cancelled enrolment codes"),
    "enrol_replace": N_("Made the code that replaced a player"),
    "enrol_undo": N_("Undid an enrolment"),
    "catalog_load": N_("Changed the catalogue"),
    "month_close": N_("Closed a month"),
    "enter_credit": N_("Gave a credit"),
    "enter_charge": N_("Added a charge"),
    "enter_waiver": N_("Waived an invoice"),
    "enter_adjustment_waiver": N_("Waived an adjustment"),
    "enter_withdrawal": N_("Took back a credit, a charge or a waiver"),
    "make_good": N_("Granted a make-good"),
    "import": N_("Imported files"),
    "clock_offset": N_("Set a clock offset"),
    "void_lines": N_("Voided a screen's lines"),
    "void_import": N_("Voided an import"),
    "dismissal": N_("Dismissed lines that were set aside"),
    "withdrawal": N_("Took back a correction"),
    "dismissed": N_("Dismissed"),
    "reprocess": N_("Reprocessed lines that were set aside"),
}

_MEANINGS = {
    "billable": N_("Ran to its end, within the flight, on an agreed screen and in its opening hours"),
    "partial": N_("The player did not finish it"),
    "unknown_order": N_("The order's terms were not in force"),
    "unknown_screen": N_("The screen is not in the network's catalogue"),
    "outside_flight": N_("Before the order's first day or after its last"),
    "not_booked": N_("On a screen that the order does not include on that day"),
    "closed_hours": N_("While the venue was closed or the screen inactive"),
    "short": N_("Shorter than the contracted spot, beyond the tolerance"),
    "overlap": N_("Started before the screen's previous airing had ended"),
    "outside_daypart": N_("On a weekday or at an hour that the order does not include"),
    "wrong_creative": N_("Content that is not one of the order's creatives"),
    "voided": N_("Taken out of the books by a correction"),
    "unknown": N_("After the screen's last line. The next ones are not due yet"),
    "pipeline": N_("Uploads that our side has not imported, or has lost"),
    "lost": N_("Lines are missing between two that arrived"),
    "lost_start": N_("The first lines after the player started are missing"),
    "held": N_("The lines arrived, but were set aside"),
    "power_cut": N_("The player stopped without shutting down"),
    "dark": N_("Nothing aired, and no line is missing"),
    "silent": N_("Not heard from since. It may be playing offline"),
}

_SINGULARS = {
    "uploads": N_("upload"),
    "days": N_("day"),
    "lines": N_("line"),
    "plays": N_("play"),
    "impressions": N_("impression"),
    "screens": N_("screen"),
    "orders": N_("order"),
}
_MAKE_GOOD = re.compile(r"Make-good (\d+), for about (\d[\d,]*(?:\.\d+)?) (\w+) in gaps: (.*)", re.DOTALL)


def label(language: Language, code: str) -> str:
    return language(_LABELS[code]) if code in _LABELS else code


def unit(language: Language, code: str, count: float | Decimal) -> str:
    """The word that follows a count."""
    return language(_SINGULARS[code]) if count == 1 and code in _SINGULARS else label(language, code)


def reason(_: Language, text: str) -> str:
    """A credit's reason. A make-good stores its author's words after some English, which is translated."""
    if _.code == "en" or not (match := _MAKE_GOOD.fullmatch(text)):
        return text
    count = Decimal(match[2].replace(",", ""))
    return _(
        "Make-good %(number)s, for about %(units)s %(unit)s in gaps: %(note)s",
        number=match[1],
        units=_.number(count),
        unit=unit(_, match[3], count),
        note=match[4],
    )


def meaning(language: Language, code: str) -> str:
    return language(_MEANINGS[code])
