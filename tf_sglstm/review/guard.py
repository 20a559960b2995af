"""Keeps other users of the machine, and other sites in the browser, out of the app."""

import secrets

import flask
from werkzeug import Response

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
NO_TOKEN = "Open the whole address that sglstm-review printed, with its token."


def guard(app: flask.Flask, token: str) -> None:
    """Refuses every request that lacks the token, or that another site has caused."""
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=50_000_000)

    @app.before_request
    def refuse_others() -> tuple[dict[str, str], int] | None:
        request = flask.request
        own_origin = f"{request.scheme}://{request.host}"  # Flask refuses other host names here.
        is_a_visit = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
        from_here = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        if request.headers.get("Origin", own_origin) != own_origin or not (from_here or is_a_visit):
            flask.abort(403)
        given = request.args.get("token") or request.cookies.get(_cookie_name(), "")
        if not secrets.compare_digest(given.encode(), token.encode()):
            return {"error": NO_TOKEN}, 403
        if request.method == "POST" and not request.is_json:  # A form on another site sends none.
            flask.abort(415)
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if response.status_code in (200, 304) and "token" in flask.request.args:
            response.set_cookie(_cookie_name(), token, httponly=True, samesite="Strict")
        return response


def _cookie_name() -> str:
    """A browser shares cookies between ports, and two reviews may be open."""
    return f"sglstm-{flask.request.host.rpartition(':')[2]}"
