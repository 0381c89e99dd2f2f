"""An order's proof of play as a PDF for its advertiser: a page of summary, then the detail."""

from collections.abc import Iterator, Sequence

from reportlab.platypus import Flowable, KeepTogether, Spacer, Table

from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports import dayparts
from proofplay_dagster.reports.airings import COUNTS
from proofplay_dagster.reports.pdf import charts, layout
from proofplay_dagster.reports.pdf.fonts import Style
from proofplay_dagster.reports.pdf.layout import SMALL, WIDTH
from proofplay_dagster.reports.pdf.listing import Listing
from proofplay_dagster.reports.proof import Proof, nothing_aired
from proofplay_dagster.rows import Row, as_text
from proofplay_dagster.translation import columns, labels
from proofplay_dagster.translation.language import Language
from proofplay_verify import progress
from proofplay_verify.invoices import Invoice
from proofplay_verify.months import Month
from proofplay_verify.opening import ALWAYS

NOTHING = "\N{EM DASH}"


def render(proof: Proof, language_code: str = "pt") -> bytes:
    """The proof must have been gathered with all `BREAKDOWNS`. Refuses a period without airings."""
    if not proof.has_aired:
        raise ProofplayError(nothing_aired(proof.selection))
    _, selection = Language(language_code, proof.network.currency), proof.selection
    footer = (
        _("Proof of play"),
        selection.order_id,
        _.period(selection.first, selection.last),
        layout.status(proof.standing.provisional, _),
    )
    return layout.build(_pages(proof, _), footer, proof.network, _)


def order_facts(terms: ItemTerms | Invoice, _: Language) -> Iterator[tuple[str, str]]:
    yield _("Tax id"), terms.tax_id
    yield _("Campaign"), terms.campaign
    yield _("Agency"), terms.agency
    yield _("Agency's tax id"), terms.agency_tax_id


def _pages(proof: Proof, _: Language) -> Iterator[Flowable]:
    yield from _summary(proof, _)
    if proof.items:
        yield from layout.section(_("Contracted and delivered"), _items(proof, _))
    yield Spacer(0, 12)
    yield charts.hours(proof, _, WIDTH).titled()
    yield from layout.section(_("What was billable"), _verdicts(proof, _), room=80)
    if proof.invoices and not proof.selection.places:
        note = _(
            "Each line covers the whole month and all screens. An invoice never changes: plays reported "
            "after its close are billed once, in a later invoice's adjustment."
        )
        yield from layout.section(_("Invoices"), _invoices(proof, _), note)
    yield from _breakdowns(proof, _)
    method = _(
        "Each screen's player records every airing, with its start and duration. An airing counts once, on "
        "the day on which it started in the time zone above, however late or often it is reported. Nothing "
        "is estimated. Delivered units are billable plays or, for an order sold by impressions, the audience "
        "that the catalogue gives for their screens. Units beyond the contract are a bonus, at no charge."
    )
    yield from layout.section(_("How this is counted"), SMALL.paragraph(method), room=70)
    if proof.network.name:
        yield KeepTogether(list(_declaration(proof, _)))


def _summary(proof: Proof, _: Language) -> Iterator[Flowable]:
    subject = proof.terms.advertiser if proof.terms else proof.selection.order_id
    yield from layout.head(proof.network, _("Proof of play"), subject, proof.standing.provisional, _)
    yield layout.facts(_facts(proof, _))
    for kind, names in proof.selection.places.facts().items():
        only = _("Only these screens") if kind == "screens" else columns.header(_, kind)
        yield Style(9, bold=True).paragraph(f"{only}: {names}", spaceAfter=6)
    yield Spacer(0, 4)
    yield _tiles(proof, _)
    yield Spacer(0, 10)
    if proof.is_priced:
        yield from _progress(proof, _)
    if not proof.terms:
        lacking = _(
            "This order's terms have not been entered yet, so none of its airings is billable so far."
        )
        yield Style().paragraph(lacking, spaceAfter=4)
    for text in _make_goods(proof, _):
        yield Style(9).paragraph(text, spaceAfter=4)
    if proof.standing.provisional:
        yield SMALL.paragraph(
            _(
                "Provisional: the period is not closed yet, or is being recalculated. Screens that were "
                "offline may still add plays."
            )
        )
    yield Spacer(0, 14)
    yield charts.airings(proof, _, WIDTH).titled()
    if cumulative := charts.cumulative(proof, _, WIDTH):
        yield Spacer(0, 8)
        yield cumulative.titled()


def _facts(proof: Proof, _: Language) -> Iterator[tuple[str, str]]:
    yield _("Order"), proof.selection.order_id
    yield _("Period of this report"), _.period(proof.selection.first, proof.selection.last)
    if terms := proof.terms:
        yield _("Flight"), _.period(terms.order_starts_on, terms.order_ends_on)
        yield _("Cancelled from"), _.day(terms.cancelled_on) if terms.cancelled_on else ""
        yield from order_facts(terms, _)
        yield _("Makes good order"), terms.makes_good
    yield _("Made good by order"), ", ".join(proof.made_good_by)
    yield _("Time zone"), proof.standing.timezone
    yield (
        _("Data received up to"),
        _.instant(proof.standing.data_through) if proof.standing.data_through else "",
    )
    yield _("Issued on"), _.day(proof.made_at.date())


def _tiles(proof: Proof, _: Language) -> Table:
    total = proof.total()
    if proof.is_priced and proof.unit:
        unit = labels.label(_, proof.unit)
        contracted = _.number(proof.contracted) if proof.contracted else _("No cap")
        figures = [
            (_("Contracted"), contracted, _("%(unit)s over the flight", unit=unit)),
            (_("Delivered"), _.number(total["delivered"]), _("%(unit)s in the period", unit=unit)),
            (_("Bonus"), _.number(total["bonus"]), _("%(unit)s at no charge", unit=unit)),
        ]
    else:
        figures = [
            (_("Airings"), _.number(total["plays"]), ""),
            (_("Billable plays"), _.number(total["billable"]), ""),
            (_("Airtime"), as_text(total["airtime"]), _("hours:minutes:seconds")),
        ]
    cities = sum(bool(row["city"] and row["plays"]) for row in proof.counted["city"])
    where = {0: _("with airings"), 1: _("in 1 city")}.get(
        cities, _("in %(count)s cities", count=_.number(cities))
    )
    return layout.tiles([*figures, (_("Screens"), _.number(_screens_aired(proof)), where)])


def _screens_aired(proof: Proof) -> int:
    return sum(bool(row["plays"]) for row in proof.counted["screen"])


def _progress(proof: Proof, _: Language) -> Iterator[Flowable]:
    facts = proof.facts()
    if (share := facts["delivered_percent"]) is None:
        return
    yield charts.bar(min(share / 100, 1), WIDTH)
    values = {
        "day": _.day(min(proof.selection.last, proof.made_at.date(), facts["ends_on"])),
        "percent": _.percent(share),
    }
    if len(proof.items) == 1:
        text = _(
            "Delivered from the start of the flight to %(day)s: %(delivered)s of %(contracted)s %(unit)s "
            "(%(percent)s).",
            delivered=_.number(facts["delivered_to_date"]),
            contracted=_.number(facts["contracted"]),
            unit=labels.label(_, facts["unit"]),
            **values,
        )
    else:
        text = _(
            "Delivered from the start of the flight to %(day)s: %(percent)s of the contract's value.",
            **values,
        )
    yield Style().paragraph(text, spaceBefore=4, spaceAfter=2)


def _make_goods(proof: Proof, _: Language) -> Iterator[str]:
    for make_good in proof.make_goods:
        grant = make_good.grant
        unit = labels.label(_, proof.unit) if proof.unit else _("units")
        values = {"number": grant.number, "units": _.number(grant.units), "unit": unit}
        if grant.airtime:
            yield _(
                "Make-good %(number)s: the free order %(order)s, for about %(units)s %(unit)s that were "
                "missed and not charged.",
                order=grant.airtime,
                **values,
            )
        else:
            yield _(
                "Make-good %(number)s: a credit of %(amount)s on the invoice for %(month)s, for about "
                "%(units)s %(unit)s that were missed and not charged.",
                amount=_.money(grant.amount),
                month=_.day(Month.parse(grant.month).first_day, "month"),
                **values,
            )
        if make_good.filled_time:
            yield _(
                "Late records have since filled %(share)s of that time, and are billed like any others.",
                share=_.percent(make_good.filled_percent),
            )


def _items(proof: Proof, _: Language) -> Listing:
    counted = {row["item"]: row for row in proof.rows("item")}
    figures = [_("Contracted"), _("In the period"), _("Bonus"), _("To date"), _("Amount")]
    rows = [[_("Item"), _("Terms"), *(figures if proof.is_priced else [_("Billable")])]]
    for terms in proof.items:
        row = counted[terms.item]
        if proof.is_priced:
            figures = [
                _.number(terms.contracted) if terms.contracted else _("No cap"),
                _.number(row["delivered"]),
                _.number(row["bonus"]),
                NOTHING if row["delivered_percent"] is None else _.percent(row["delivered_percent"]),
                _.money(row["amount"]),
            ]
        else:
            figures = [_.number(row["billable"])]
        rows.append([f"{terms.item} {terms.name}".strip(), "; ".join(_item_terms(terms, _)), *figures])
    return Listing(rows, (1, 2.4), WIDTH, has_total=False)


def _item_terms(terms: ItemTerms, _: Language) -> Iterator[str]:
    price = _.money(terms.price)
    yield {
        "per_play": _("%(price)s a play", price=price),
        "cpm": _("%(price)s per thousand impressions", price=price),
        "flat": _("%(price)s in all", price=price),
    }[terms.pricing]
    yield f"{_.number(terms.spot_ms / 1000)} s"
    yield _.period(terms.starts_on, max(progress.last_day(terms), terms.starts_on))
    if terms.daypart != ALWAYS:
        yield dayparts.described(terms.daypart, _)


def _verdicts(proof: Proof, _: Language) -> Listing:
    total = proof.total()
    rows = [[_("Verdict"), _("Meaning"), _("Airings"), _("Share")]]
    for code in (code for code in COUNTS[1:] if total[code] or code == "billable"):
        share = _.percent(100 * total[code] / total["plays"])
        rows.append([labels.label(_, code), labels.meaning(_, code), _.number(total[code]), share])
    return Listing([*rows, [_("Total"), "", _.number(total["plays"]), ""]], (1, 3.2), WIDTH)


def _invoices(proof: Proof, _: Language) -> Listing:
    rare = [name for name in ("discount", "charges") if any(row[name] for row in proof.invoices)]
    money = ("amount", "adjustment", *rare, "credits", "payable")
    header = [_("Month"), _("No."), _("Plays invoiced"), _("After the close"), _("Billable now")]
    rows = [[*header, *(columns.header(_, name) for name in money)]]
    for row in proof.invoices:
        plays = (row["billable_plays"], row["late_plays"], row["billable_plays"] + row["late_plays"])
        amounts = (_.number(row[name], "#,##0.00") for name in money)
        rows.append(
            [
                _.day(row["month"].first_day, "short_month"),
                str(row["number"]),
                *map(_.number, plays),
                *amounts,
            ]
        )
    return Listing(rows, [1], WIDTH, has_total=False)


def _breakdowns(proof: Proof, _: Language) -> Iterator[Flowable]:
    by_day = [row | {"day": _.day(row["day"], "weekday")} for row in proof.rows("day")]
    bonus = ["bonus"] if proof.is_priced and proof.unit else []
    yield from layout.section(_("By day"), _counts(proof, _, by_day, {"day": 1}, after=bonus))

    venues = sorted(proof.rows("venue"), key=lambda row: (row["city"], row["venue"]))
    planned = ["planned"] if venues[0]["planned"] is not None else []
    cities = [
        row | {name: sum(venue[name] for venue in venues if venue["city"] == row["city"]) for name in planned}
        for row in proof.rows("city")
    ]
    yield from layout.section(_("By city"), _counts(proof, _, cities, {"city": 1}, ["screens", *planned]))
    texts = {"venue": 4, **({"address": 4} if any(row["address"] for row in venues) else {}), "city": 3}
    note = _("Planned plays are the contract, spread evenly over the booked screens' open time so far.")
    yield from layout.section(
        _("By venue"), _counts(proof, _, venues, texts, planned), note if planned else ""
    )

    contents = proof.rows("content")
    texts = {"content_id": 1, **({"name": 1} if any(row["name"] for row in contents) else {})}
    yield from layout.section(_("By content"), _counts(proof, _, contents, texts))
    screens = sorted(proof.rows("screen"), key=lambda row: (row["city"], row["venue"], row["screen_id"]))
    yield from layout.section(
        _("By screen"), _counts(proof, _, screens, {"screen_id": 6, "venue": 10, "city": 7})
    )


def _counts(
    proof: Proof,
    _: Language,
    rows: Sequence[Row],
    texts: dict[str, int],
    before: Sequence[str] = (),
    after: Sequence[str] = (),
) -> Listing:
    """`texts` are the leading columns, with their weights. `before` and `after` are more of figures."""
    impressions = ["impressions"] if any(terms.pricing == "cpm" for terms in proof.items) else []
    figures = [*before, "plays", "billable", "unbilled", *impressions, *after]

    def cells(row: Row) -> list[str]:
        row = row | {"unbilled": row["plays"] - row["billable"]}
        return [*(_.number(row[name]) for name in figures), as_text(row["airtime"])]

    total = proof.total() | {name: sum(row[name] for row in rows) for name in before}
    return Listing(
        [
            [columns.header(_, name) for name in (*texts, *figures, "airtime")],
            *([*(row[name] or NOTHING for name in texts), *cells(row)] for row in rows),
            [_("Total"), *[""] * (len(texts) - 1), *cells(total | {"screens": _screens_aired(proof)})],
        ],
        list(texts.values()),
        WIDTH,
    )


def _declaration(proof: Proof, _: Language) -> Iterator[Flowable]:
    network, selection = proof.network, proof.selection
    issuer = f"{network.name} ({_('Tax id')} {network.tax_id})" if network.tax_id else network.name
    text = _(
        "%(issuer)s declares that the %(count)s billable plays of order %(order)s in this report were aired "
        "on its screens, in the places and on the days shown, within the period of %(period)s.",
        issuer=issuer,
        count=_.number(proof.total()["billable"]),
        order=selection.order_id,
        period=_.period(selection.first, selection.last),
    )
    yield Style(10, bold=True).paragraph(_("Declaration"), spaceBefore=16, spaceAfter=3)
    yield Style().paragraph(text, spaceAfter=26)
    yield Style().paragraph("_" * 60)
    yield SMALL.paragraph(f"{network.name}, {_.day(proof.made_at.date())}")
