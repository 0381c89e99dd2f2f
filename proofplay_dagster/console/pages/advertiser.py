"""What an advertiser's link shows. The order comes from the link alone, and never from a parameter."""

from typing import Any

from flask import Blueprint, Response, abort, render_template

from proofplay_dagster.billing.evidence import keys
from proofplay_dagster.console import downloads, params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.pages.orders import proof_page
from proofplay_dagster.console.state import console

pages = Blueprint("advertiser", __name__, url_prefix="/proof/<token>")


@pages.get("")
def order(token: str) -> str:
    link = _link(token)
    key = keys.text(keys.signing_key(console().home).public_key())
    return render_template("advertiser.html", token=token, link=link, key=key, **proof_page(link["order_id"]))


@pages.get("/proof.<any(pdf, xlsx):kind>")
def download(token: str, kind: str) -> Response:
    return downloads.proof_file(_link(token)["order_id"], kind)


@pages.get("/invoiced/<month>/proof.<any(pdf, xlsx):kind>")
def invoiced_proof(token: str, month: str, kind: str) -> Response:
    return downloads.invoiced_proof_file(_link(token)["order_id"], kind, params.month(month))


@pages.get("/evidence/<month>")
def evidence(token: str, month: str) -> Response:
    return downloads.evidence(_link(token)["order_id"], params.month(month))


def _link(token: str) -> dict[str, Any]:
    if not (link := console().links.find(token)):
        abort(404, _("This link has expired or has been withdrawn. Ask your contact for a new one."))
    return link
