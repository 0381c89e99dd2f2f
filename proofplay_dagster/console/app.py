"""The web application: who may see what, the headers on every answer, and errors as sentences."""

import logging
from datetime import timedelta
from typing import Any

from flask import Flask, Response, abort, g, redirect, render_template, request, session, url_for
from flask.sessions import SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, CSRFProtect
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, default_exceptions

from proofplay_dagster.console import language, params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.pages import (
    advertiser,
    auth,
    catalog,
    corrections,
    credits,
    enrolment,
    gaps,
    inventory,
    make_goods,
    months,
    morning,
    order_forms,
    order_mail,
    orders,
    sales,
)
from proofplay_dagster.console.query_cache import NotReady
from proofplay_dagster.console.state import Console, console, today
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.local import ports
from proofplay_dagster.reports.proof_sources import UnknownOrder
from proofplay_dagster.state.interface import StateUnavailable
from proofplay_dagster.translation.language import LANGUAGES
from proofplay_dagster.warehouse.client import WarehouseUnavailable

MAX_UPLOAD_MIB = 64

_PAGES = (
    *(auth, advertiser, morning, gaps, inventory, enrolment, corrections),
    *(orders, order_forms, order_mail, sales, months, credits, make_goods, catalog),
)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",  # An advertiser's address is its secret.
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


class _Sessions(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


def create_app(shared: Console) -> Flask:
    settings = shared.home.settings
    app = Flask(__name__)
    app.extensions["console"] = shared
    app.session_interface = _Sessions()
    app.config.update(
        SECRET_KEY=shared.home.key("console"),
        SESSION_COOKIE_NAME=f"proofplay-{settings.console_port}",  # Browsers share cookies between ports.
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_TIME_LIMIT=None,  # It ends with its session.
        MAX_CONTENT_LENGTH=MAX_UPLOAD_MIB << 20,
    )
    app.before_request(_admit)
    CSRFProtect(app)
    app.after_request(_finish)
    app.register_error_handler(Exception, _explain)
    for pages in _PAGES:
        app.register_blueprint(pages.pages)

    templates: Any = app.jinja_env
    templates.add_extension("jinja2.ext.i18n")
    templates.install_gettext_callables(language.gettext, language.ngettext, newstyle=True)
    templates.undefined, templates.trim_blocks, templates.lstrip_blocks = StrictUndefined, True, True
    templates.filters.update(language.FILTERS)
    templates.globals.update(
        here=params.here,
        page=params.page,
        language=language.current,
        today=today,
        timedelta=timedelta,
        zone=settings.timezone.key,
        dagster=settings.dagster_url or ports.http_url(settings.dagster_host, settings.dagster_port),
        max_upload_mib=MAX_UPLOAD_MIB,
    )
    return app


def _admit() -> ResponseReturnValue | None:
    """Closed by default: a new page needs a user, and a new form an editor."""
    g.user = None
    if request.endpoint in ("static", "auth.health") or request.blueprint == advertiser.pages.name:
        return None
    g.user = console().accounts.holder(session.get("pass", ""))
    if request.blueprint == auth.pages.name:
        return None
    if not g.user:
        wanted = request.full_path.removesuffix("?") if request.method == "GET" else None
        return redirect(url_for("auth.sign_in", next=wanted))
    if request.method not in ("GET", "HEAD") and not g.user.can_change:
        abort(403, _("You can look, but not change things. Ask someone who is an editor."))
    return None


def _finish(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    if request.args.get("language") in LANGUAGES:
        response.set_cookie(
            "language",
            language.current(),
            timedelta(days=365),
            secure=request.is_secure,
            httponly=True,
            samesite="Lax",
        )
    if "view" in g:
        g.view.end()
    if response.status_code < 400 and (g.get("is_busy") or ("view" in g and g.view.is_pending)):
        # An address with a fragment would only be scrolled to, so name it without.
        response.headers["Refresh"] = f"1; url={params.here()}"
    return response


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, NotReady):
        return render_template("waiting.html"), 202
    title, status, details, headers = _("That did not work"), 400, "", {}
    if isinstance(error, WarehouseUnavailable | StateUnavailable):
        if isinstance(error, StateUnavailable):  # It names the server, and this visitor may have no login.
            logging.error("%s", error)
            title = _("PostgreSQL is not answering")
        else:
            title = _("The warehouse is not answering")
        status, text = 503, _("Nothing is lost. Try again in a minute. If it lasts, tell an engineer.")
        headers = {"Refresh": "15"} if request.method == "GET" else {}
    elif isinstance(error, UnknownOrder):
        status, text = 404, _("No order has that id. Ids are compared exactly, so check its spelling.")
    elif isinstance(error, ProofplayError):
        details = language.untranslated(error)
        refused = _("The request was refused. An engineer can tell why from the details.")
        text = refused if details else language.said(error)
    elif isinstance(error, CSRFError):
        text = _("The form has expired, so nothing was changed. Go back, reload the page and send it again.")
    elif isinstance(error, HTTPException):
        status, text = error.code or 500, error.description or ""
        if status == 413:
            text = _("The files are over %(most)s MiB. Send them in parts.", most=MAX_UPLOAD_MIB)
        elif text == default_exceptions[status].description:
            text = _("There is no such page. Check the address, or start again from the menu.")
    else:
        logging.error("%s failed.", request.endpoint, exc_info=error)  # Not the path, which may hold a token.
        status = 500
        text = _("The fault is ours. Try again, and if it lasts, tell an engineer to read console.log.")
    if request.blueprint == advertiser.pages.name and not isinstance(error, HTTPException):
        title, details = _("That did not work"), ""
        text = _("This is not available now. Try again later, or ask your contact.")
    return render_template("problem.html", title=title, text=text, details=details), status, headers
