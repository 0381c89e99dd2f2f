"""Who gets an order's weekly proof by e-mail."""

from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.console import params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.state import console
from proofplay_dagster.operations.mail import subscriptions

pages = Blueprint("order_mail", __name__)


@pages.route("/order/mail", methods=["GET", "POST"])
def recipients() -> ResponseReturnValue:
    warehouse, order_id, address = console().warehouse, params.text("id"), params.text("address")
    if request.method != "POST":
        return render_template(
            "order_mail.html",
            order_id=order_id,
            subscriptions=subscriptions.active(warehouse, "weekly_proof", order_id),
            is_set_up=bool(console().home.settings.mail_url),
        )
    if "stop" in request.form:
        subscriptions.unsubscribe(warehouse, "weekly_proof", address, g.user.name, order_id)
        flash(_("%(address)s no longer gets the weekly proof.", address=address))
    else:
        subscriptions.subscribe(warehouse, "weekly_proof", address, g.user.name, order_id, params.text("in"))
        flash(_("%(address)s now gets the weekly proof.", address=address))
    return redirect(url_for(".recipients", id=order_id), 303)
