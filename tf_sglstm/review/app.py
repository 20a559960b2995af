"""The web app: one page, and the pictures and JSON that it asks for."""

import os
from typing import Any
from urllib.parse import quote, unquote_to_bytes

import flask
import pydantic

from tf_sglstm.captioning.manifest import has_bank
from tf_sglstm.captioning.writers.settings import WriterSettings
from tf_sglstm.errors import InputError
from tf_sglstm.library import backlog, files, history, index, listing, names
from tf_sglstm.library.database import Library
from tf_sglstm.library.decisions import printable
from tf_sglstm.library.listing import Selection, Sort, State
from tf_sglstm.library.ranking import Ranker, siglip_weights
from tf_sglstm.review import actions, cards, exports, on_screen, pictures
from tf_sglstm.review.guard import guard
from tf_sglstm.review.jobs import Jobs, asking, captioning, naming, retraining
from tf_sglstm.review.project import Project

MOST_CARDS = 500  # in one answer


class View(pydantic.BaseModel):
    """One search."""

    query: str = ""
    state: State = "all"
    sort: Sort = ""
    folder: str = ""  # as /api/folders gives it
    photo: str = ""  # the card that the person is at, which stays whatever its state has become


class Shown(pydantic.BaseModel):
    """The cards that the page asks for, and those that it has on screen."""

    ids: list[str] = pydantic.Field([], max_length=MOST_CARDS)
    on_screen: list[str] = pydantic.Field([], max_length=MOST_CARDS)


def make_app(project: Project, jobs: Jobs, token: str, writer: WriterSettings) -> flask.Flask:
    """Returns the app. Each request opens the library for itself."""
    app, questions = flask.Flask(__name__), jobs.questions
    guard(app, token)
    ranker = Ranker(siglip_weights(project.library()), in_app=True)

    def library() -> Library:
        if "library" not in flask.g:
            flask.g.library = project.library()
        return flask.g.library

    @app.teardown_request
    def close(_: object) -> None:
        if opened := flask.g.pop("library", None):
            opened.tables.close()

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/photo/<any(small, large, full):size>/<card_id>")
    def photo(size: pictures.Size, card_id: str) -> flask.Response:
        content = pictures.jpeg_of(library(), card_id, size) or flask.abort(404)
        headers = {"Cache-Control": "private, max-age=86400, immutable"}
        return flask.Response(content, mimetype="image/jpeg", headers=headers)

    @app.get("/api/search")
    def found() -> dict[str, Any]:
        view = View.model_validate(flask.request.args.to_dict())
        wanted = Selection(view.state, view.sort, unquote_to_bytes(view.folder), view.photo)
        if not view.query.strip():
            return {"ids": listing.card_ids(library(), wanted), "doubtful": 0, "note": ""}
        ranking = ranker.rank(library(), view.query)
        sure, doubtful = (
            listing.card_ids(library(), wanted, numbers)
            for numbers in (ranking.sure, ranking.doubtful)
        )
        return {"ids": sure + doubtful, "doubtful": len(doubtful), "note": printable(ranking.note)}

    @app.get("/api/folders")
    def folders() -> dict[str, Any]:
        rows = []
        for folder, count in listing.count_folders(library()).items():
            name = os.path.relpath(library().path_of(folder), project.photo_folder)
            if name.split("/")[0] not in (".", ".."):
                rows.append({"id": quote(folder), "name": printable(name), "count": count})
        return {"folders": rows}

    @app.post("/api/details")
    def details() -> dict[str, Any]:
        shown = Shown.model_validate(flask.request.get_json())
        if shown.on_screen:
            on_screen.note(project, shown.on_screen)
        photos = cards.cards(project, library(), cards.up_to_date(library(), shown.ids))
        return {"photos": photos, "steps": history.next_steps(library())}

    @app.get("/api/names")
    def learned() -> dict[str, Any]:
        return {"names": cards.listed_names(project, library())}

    @app.get("/api/lost")
    def lost() -> dict[str, Any]:
        found = files.lost_decisions(library())
        return {
            "lost": [each._replace(last_name=printable(each.last_name))._asdict() for each in found]
        }

    @app.post("/api/preview")
    def preview() -> dict[str, Any]:
        wanted = actions.Change.model_validate(flask.request.get_json())
        return actions.preview(project, library(), wanted)

    @app.post("/api/change")
    def change() -> dict[str, Any]:
        """Says what it did, and gives the card of a single photo as it now is."""
        wanted = actions.Change.model_validate(flask.request.get_json())
        photo = next(iter(wanted.seen), "").partition("-")[0]
        if wanted.action == "write":
            if not writer.writer:
                raise InputError("Start sglstm-review with --writer=URL and --writer_model=NAME.")
            if questions.is_waiting(photo):
                raise InputError("The writer has not yet answered about this photo.")
        with library().writing():
            steps_before, names_before = (
                history.next_steps(library()),
                names.edits_digest(library()),
            )
            message = actions.apply(project, library(), wanted)
            steps = history.next_steps(library())
        if names.edits_digest(library()) != names_before:
            jobs.start(naming(project), may_wait=True)
        if wanted.action == "write":
            questions.ask(step := steps["undo"][0], photo, asking(project, writer, step))
        touched: list[str] = []
        if wanted.step and wanted.action in ("undo", "redo"):
            questions.cancel(wanted.step)
            photos = history.photos_of(library(), wanted.step)
            touched = index.cards_of(library(), photos) if len(photos) <= MOST_CARDS else []
        single = index.entries_of(library(), list(wanted.seen)) if len(wanted.seen) == 1 else []
        return {
            "message": message,
            "has_changed": steps != steps_before,
            "steps": steps,
            "touched": touched,
            "photos": cards.cards(project, library(), single),
            "questions": questions.status(),
        }

    @app.post("/api/withdraw/<step>")
    def withdraw(step: str) -> dict[str, Any]:
        questions.cancel(step)
        return {"questions": questions.status()}

    @app.get("/api/status")
    def status() -> dict[str, Any]:
        job = jobs.status()  # First, so that the counts of one that has ended are its last.
        states = listing.count_states(library())
        return {
            "folder": printable(str(project.photo_folder)),
            "job": job,
            "questions": questions.status(),
            "changed": states.pop("changed"),
            "states": states,
            "waiting": backlog.count_waiting(library()),
            "verdict": project.verdict(library()),
            "has_audit": project.is_experiment,
            "has_names": has_bank(project.model_dir(library())),
            "writer": writer.writer_model,
            "extension": exports.usual_extension(library()),
        }

    @app.post("/api/refresh")
    def refresh() -> dict[str, Any]:
        jobs.start(captioning(project))
        return {"message": "Looking for new photos."}

    @app.post("/api/retrain")
    def retrain() -> dict[str, Any]:
        jobs.start(retraining(project, library()))
        return {"message": "Retraining has begun. You can go on reviewing."}

    @app.post("/api/cancel")
    def cancel() -> dict[str, Any]:
        jobs.cancel()
        return {"message": "Stopping. What is done is kept."}

    @app.post("/api/export")
    def deliver() -> dict[str, str]:
        wanted = exports.ExportRequest.model_validate(flask.request.get_json())
        return exports.export(project, library(), wanted)

    @app.get("/exports/<name>")
    def download(name: str) -> flask.Response:
        return flask.send_from_directory(exports.folder_of(project), name, as_attachment=True)

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    @app.errorhandler(UnicodeError)
    @app.errorhandler(pydantic.ValidationError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        status = 409 if isinstance(error, history.Conflict) else 400
        return {"error": printable(_in_words(error))}, status

    return app


def _in_words(error: Exception) -> str:
    if isinstance(error, pydantic.ValidationError):
        first = error.errors()[0]
        return f"The request's {' '.join(map(str, first['loc']))} is wrong. {first['msg']}."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
