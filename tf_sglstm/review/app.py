"""The web app: one page, the JSON that it asks for, and the collection's photos."""

import sqlite3
from typing import Any, Literal

import flask
import pydantic

from tf_sglstm.captioning.manifest import ModelManifest
from tf_sglstm.encoders.identity import SIGLIP
from tf_sglstm.encoders.photos import small_jpeg
from tf_sglstm.errors import InputError
from tf_sglstm.review import changes, queries, tables
from tf_sglstm.review.content_search import ContentSearch
from tf_sglstm.review.exports import Export, export
from tf_sglstm.review.jobs import Jobs
from tf_sglstm.review.project import Project
from tf_sglstm.review.queries import PAGE_SIZE, View
from tf_sglstm.storage import database

PHOTO_SIZE = 480
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Page(View):
    page: int = pydantic.Field(0, ge=0, le=10**9)


class Change(pydantic.BaseModel):
    action: Literal["approve", "reject", "edit", "replace", "keep", "drop", "undo"]
    seen: dict[str, str] = {}  # the photos to act on, each with the caption that the page shows
    view: View | None = None  # or else all that this finds
    text: str = ""
    find: str = ""
    sentence_id: str = ""
    scope: changes.Scope = "sentence"


def make_app(project: Project, jobs: Jobs) -> flask.Flask:
    app = flask.Flask(__name__)
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=50_000_000)
    _guard(app)
    has_siglip = ModelManifest.load(project.model_dir()).encoder.name == SIGLIP
    search = ContentSearch(project.database, project.settings.encoder_weights if has_siglip else "")

    def ranked(view: View) -> list[int] | None:
        return search(view.query) if view.mode == "content" and view.query.strip() else None

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/photo/<photo_id>")
    def photo(photo_id: str) -> flask.Response:
        with database.connect(project.database) as own:
            row = own.execute("select name from photos where id = ?", [photo_id]).fetchone()
        path = row and project.path_to_show(row[0])
        if not (content := path and small_jpeg(path, PHOTO_SIZE)):
            flask.abort(404)
        return flask.Response(
            content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=600"}
        )

    @app.get("/api/photos")
    def photos() -> dict[str, Any]:
        wanted = Page.model_validate(flask.request.args.to_dict())
        hits = ranked(wanted)
        with database.connect(project.database) as own:
            own.execute("begin")  # so that no photo goes between the two queries
            count, ids = queries.find(own, wanted, hits, wanted.page * PAGE_SIZE, PAGE_SIZE)
            return {
                "count": count,
                "page_size": PAGE_SIZE,
                "photos": [queries.details(own, i) for i in ids],
            }

    @app.post("/api/change")
    def change() -> dict[str, Any]:
        wanted = Change.model_validate(flask.request.get_json())
        hits = ranked(wanted.view) if wanted.view else None
        with tables.writing(project.database) as own:
            ids = queries.find(own, wanted.view, hits)[1] if wanted.view else list(wanted.seen)
            message = _change(own, wanted, ids)
        return {"message": message}  # The transaction is on disk by now.

    @app.post("/api/details")
    def details() -> dict[str, Any]:
        ids = pydantic.TypeAdapter(list[str]).validate_python(flask.request.get_json())[:PAGE_SIZE]
        with database.connect(project.database) as own:
            known = (
                i for i in ids if own.execute("select 1 from photos where id = ?", [i]).fetchone()
            )
            return {"photos": [queries.details(own, photo_id) for photo_id in known]}

    @app.get("/api/status")
    def status() -> dict[str, Any]:
        with database.connect(project.database) as own:
            [changed] = own.execute("select count(*) from photos where changed").fetchone()
        return {
            "folder": str(project.photo_folder),
            "job": jobs.status(),
            "changed": changed,
            "verdict": project.verdict(),
        }

    @app.post("/api/retrain")
    def retrain() -> dict[str, Any]:
        jobs.start("Retraining", [project.retrain_command(), project.refresh_command()])
        return {"message": "Retraining has begun. You can go on reviewing."}

    @app.post("/api/cancel")
    def cancel() -> dict[str, Any]:
        jobs.cancel()
        return {"message": "Cancelling."}

    @app.post("/api/export")
    def deliver() -> dict[str, Any]:
        return {"message": export(project, Export.model_validate(flask.request.get_json()))}

    return app


def _change(own: sqlite3.Connection, wanted: Change, ids: list[str]) -> str:
    if wanted.action == "undo":
        return changes.undo(own)
    if wanted.action in ("keep", "drop"):
        if wanted.sentence_id:
            return changes.keep_sentence(
                own, wanted.sentence_id, wanted.scope, wanted.action == "keep"
            )
        return changes.keep_all_text(own, ids, wanted.action == "keep")
    changes.require_unchanged(own, wanted.seen)
    if wanted.action == "edit":
        return changes.edit(own, ids, wanted.text)
    if wanted.action == "replace":
        return changes.replace(own, ids, wanted.find, wanted.text)
    return (changes.approve if wanted.action == "approve" else changes.reject)(own, ids)


def _guard(app: flask.Flask) -> None:
    """Any web page that the user visits can send requests to this address."""

    @app.before_request
    def refuse_other_sites() -> None:
        request = flask.request
        own_origin = f"{request.scheme}://{request.host}"  # Flask refuses other host names here.
        is_a_visit = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
        from_here = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        if request.headers.get("Origin", own_origin) != own_origin or not (from_here or is_a_visit):
            flask.abort(403)
        if request.method == "POST" and not request.is_json:  # A form on another site sends none.
            flask.abort(415)

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    @app.errorhandler(UnicodeError)
    @app.errorhandler(pydantic.ValidationError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409 if isinstance(error, changes.Conflict) else 400
