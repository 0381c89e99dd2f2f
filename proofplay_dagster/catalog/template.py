"""An empty workbook to fill in, whose cells say what goes into them."""

from pathlib import Path

from proofplay_dagster.catalog import export
from proofplay_dagster.catalog.kinds import KINDS, REQUIRED, Column, Kind
from proofplay_dagster.errors import ProofplayError

_DAY = "such as 2026-10-31 or 31/10/2026"

# By a column's name, or by its sheet and name where it means something else there.
_HINTS = {
    "screen_id": "The screen's id, exactly as its player sends it.",
    "bookings.screen_id": "One screen. Leave it empty to book by venue, venue_type, city or tag.",
    "venue": "The building's name.",
    "venue_type": "Such as residential, office or mall.",
    "city": "The city, which tells two buildings of one name apart.",
    "timezone": "Such as America/Manaus. Empty is the network's.",
    "opens": "A local time, such as 07:00. Empty is always open.",
    "hours.opens": "A local time, such as 07:00. Leave both times empty for a closed day.",
    "closes": "A local time, such as 19:00. It may be after midnight.",
    "audience": "Impressions a play: one number, or 168 with spaces between, from Monday 00:00.",
    "audience.audience": "Impressions a play in these hours. It may be 0.",
    "active_from": f"The screen's first day, {_DAY}.",
    "active_until": f"The screen's last day, {_DAY}.",
    "tags": "The packages that the screen is in, with commas between.",
    "tag": "One package, from the screens' tags.",
    "address": "The street address.",
    "state": "Such as SP.",
    "latitude": "Degrees, such as -23.55.",
    "longitude": "Degrees, such as -46.63.",
    "day": f"A weekday, such as monday or segunda, or a date {_DAY}.",
    "order_id": "The order's id, exactly as the players send it.",
    "advertiser": "Who is invoiced.",
    "tax_id": "A CNPJ, a CPF or another country's id.",
    "seller": "Who sold the order.",
    "starts_on": f"The first day, {_DAY}. Empty is the order's.",
    "orders.starts_on": f"The flight's first day, {_DAY}.",
    "ends_on": f"The last day, {_DAY}. Empty is the order's.",
    "orders.ends_on": f"The flight's last day, {_DAY}.",
    "pricing": "per_play, cpm or flat.",
    "orders.pricing": "per_play, cpm or flat. Leave it empty if the order's rows are on the sheet of items.",
    "price": "Of a play, of a thousand impressions for cpm, or of the whole item for flat.",
    "contracted": "Plays, or impressions for cpm. Fill in this, plays_per_day or share. None is no cap.",
    "spot_seconds": "The spot's length.",
    "makes_good": "The order that this one compensates, at a price of 0.",
    "campaign": "The campaign's name.",
    "agency": "The agency's name.",
    "agency_tax_id": "The agency's CNPJ, or another country's id.",
    "agency_discount": "A percent, such as 20.",
    "due_days": "Days from the month's end to the invoice's due date.",
    "cancelled_on": f"The first day on which the order no longer runs, {_DAY}.",
    "name": "A name for reports and invoices.",
    "plays_per_day": "Plays on each booked screen each day, from which contracted is worked out.",
    "share": "A percent of the booked open time, from which contracted is worked out.",
    "tolerance": "The percent that a flat item may fall short by and still be billed in full.",
    "weekdays": "Such as mon-fri, sat sun or seg-sex. Empty is every day.",
    "from": "A local time, such as 06:00. Empty is 00:00.",
    "until": "A local time, such as 10:00, which is not included. Empty is 24:00.",
    "item": "The item's number. Empty is every item of the order.",
    "items.item": "The item's number in its order, from 1.",
    "content_id": "The content's id, exactly as the players send it.",
    "seconds": "The creative's length. Empty is the item's spot_seconds.",
    "owner": "Who is paid the venue's share.",
    "revenue_share": "A percent of the venue's revenue.",
    "minimum": "The least that the venue is owed for a month.",
    "currency": "Such as BRL, which is what empty means.",
    "logo": "The name of a PNG or JPEG image beside this workbook.",
}


def hint(kind: Kind, column: Column) -> str:
    return _HINTS.get(f"{kind.name}.{column.name}", _HINTS[column.name])


def write(path: Path, overwrite: bool = False) -> None:
    if path.suffix.lower() != ".xlsx":
        raise ProofplayError(f"{path}: the template is a workbook, so its name must end in .xlsx.")
    hints = {
        name: {
            column.name: "Required. " * (column.blank is REQUIRED) + hint(kind, column)
            for column in kind.columns
        }
        for name, kind in KINDS.items()
    }
    headers = {name: export.rows(kind) for name, kind in KINDS.items()}
    export.write({path: export.workbook(headers, hints)}, overwrite)
