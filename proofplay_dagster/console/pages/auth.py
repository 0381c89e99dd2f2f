"""Signing in and out."""

import re

from flask import Blueprint, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.console.accounts import ATTEMPT_MINUTES, TooManyAttempts
from proofplay_dagster.console.language import _
from proofplay_dagster.console.state import console
from proofplay_dagster.local import editors_only

pages = Blueprint("auth", __name__)


@pages.get("/healthz")
def health() -> str:
    return "ok"


@pages.get(editors_only.PATH)
def is_editor() -> ResponseReturnValue:
    """The Dagster UI asks this, with its visitor's cookie."""
    return ("yes", 200) if g.user and g.user.can_change else ("no", 401)


@pages.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("sign_in.html", problem="")
    form = request.form
    try:
        token = console().accounts.sign_in(
            form.get("name", ""), form.get("password", ""), request.remote_addr or ""
        )
    except TooManyAttempts:
        problem = _("Too many wrong passwords. Try again in %(minutes)s minutes.", minutes=ATTEMPT_MINUTES)
        return render_template("sign_in.html", problem=problem), 429
    if not token:
        return render_template("sign_in.html", problem=_("Wrong name or password.")), 401
    return _begin(token)


@pages.route("/enter/<login_link>", methods=["GET", "POST"])
def enter(login_link: str) -> ResponseReturnValue:
    """It takes a click, so that a chat's preview of the link does not spend it."""
    accounts = console().accounts
    if request.method != "POST":
        if accounts.is_unused(login_link):
            return render_template("enter.html")
    elif token := accounts.enter(login_link):
        return _begin(token)
    problem = _(
        "This link has been used, or has expired. Sign in with your password, or ask whoever runs Proofplay "
        "for another link."
    )
    return render_template("sign_in.html", problem=problem), 403


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    console().accounts.sign_out(session.get("pass", ""))
    session.clear()
    return redirect(url_for(".sign_in"), 303)


def _begin(token: str) -> ResponseReturnValue:
    console().accounts.sign_out(session.get("pass", ""))  # A copy of the previous user's cookie ends too.
    session.clear()
    session["pass"] = token
    wanted = request.args.get("next", "")
    is_ours = re.fullmatch(r"/\w[^\x00-\x1f]*", wanted)
    return redirect(wanted if is_ours else url_for("morning.check"), 303)
