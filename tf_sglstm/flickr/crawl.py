"""Builds a collection from a Flickr search, in a folder that a killed crawl resumes from."""

import asyncio
import dataclasses
import hashlib
import io
import json
import re
import sqlite3
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import aiohttp
from absl import logging
from PIL import Image

from tf_sglstm.errors import InputError
from tf_sglstm.flickr.api import PER_PAGE, SIZES, Flickr, Forbidden, Gone, Passing
from tf_sglstm.flickr.settings import CrawlSettings
from tf_sglstm.storage import atomic, locks

LISTING, STATE = "descriptions.jsonl", "crawl.sqlite"
RESULT_CAP = 4000  # Past it, pages silently repeat.
NEARLY_CAPPED = 3600  # Capped pages come back a little short.
SMALLEST_PAGE = 250
SHORTEST_WINDOW = 300  # seconds. The search is fuzzy below that.
FAILED = "download failed, to be tried again"
SEARCH = ("query", "licenses", "min_upload_date", "max_upload_date")
SCHEMA = """
create table if not exists search (settings text, began integer);
create table if not exists pages (first, last, page, total, photos, unique (first, last, page));
create table if not exists downloads (id text primary key, file text, digest text, dropped text);
"""


def crawl(settings: CrawlSettings, key: str, folder: Path) -> dict[str, Any]:
    """Returns how many photos it kept, and how many it dropped by cause."""
    if not settings.query.strip():
        raise InputError("--query is required.")
    if not all(map(str.isdecimal, settings.licenses)):
        raise InputError(f"--licenses must be numbers, but is {','.join(settings.licenses)}.")
    first = _midnight(settings.min_upload_date, "min_upload_date")
    last = (
        settings.max_upload_date and _midnight(settings.max_upload_date, "max_upload_date") + 86399
    )
    if first > (last or time.time()):
        raise InputError(f"--min_upload_date={settings.min_upload_date} is after the last day.")
    with locks.claim(folder, "crawl"):
        try:
            with closing(sqlite3.connect(folder / STATE, isolation_level=None)) as state:
                state.executescript(SCHEMA)
                began = _require_same_search(state, settings, folder)
                crawler = Crawler(settings, folder, state)
                asyncio.run(crawler.run(key, first, int(last or began)))
        except sqlite3.Error as error:
            raise InputError(f"{folder / STATE}: {error}.") from error
        atomic.write_json_lines(folder / LISTING, crawler.rows)
    return {"photos": len(crawler.rows), "dropped": dict(crawler.dropped)}


def _midnight(day: str, flag: str) -> int:
    try:
        return int(datetime.combine(date.fromisoformat(day), datetime.min.time(), UTC).timestamp())
    except ValueError as error:
        raise InputError(f"--{flag} must be a day such as 2016-01-31, but is {day!r}.") from error


def _require_same_search(state: sqlite3.Connection, settings: CrawlSettings, folder: Path) -> int:
    wanted = json.dumps({name: dataclasses.asdict(settings)[name] for name in SEARCH})
    if not state.execute("select 1 from pages").fetchone():
        state.execute("delete from search")
        state.execute("insert into search values (?, ?)", (wanted, int(time.time())))
    stored, began = state.execute("select * from search").fetchone()
    if stored != wanted:
        raise InputError(f"{folder} holds another search, {stored}. Name a new --output.")
    return int(began)


class Crawler:
    """Every run goes through the whole search in order. Only what `state` lacks is fetched."""

    def __init__(self, settings: CrawlSettings, folder: Path, state: sqlite3.Connection) -> None:
        self._settings, self._folder, self._state = settings, folder, state
        self._ids, self._digests = set[str](), set[str]()
        self._slots = asyncio.Semaphore(settings.workers)
        self.rows: list[dict[str, Any]] = []
        self.dropped = Counter[str]()

    async def run(self, key: str, first: int, last: int) -> None:
        limit = self._settings.max_photos or float("inf")
        async with aiohttp.ClientSession(
            trust_env=True, timeout=aiohttp.ClientTimeout()
        ) as session:
            self._flickr = Flickr(session, key, self._settings)
            async for page in self._pages(first, last):
                new = list({p["id"]: p for p in page if p["id"] not in self._ids}.values())
                self._ids.update(photo["id"] for photo in new)
                while new and len(self.rows) < limit:
                    count = int(min(limit - len(self.rows), len(new)))
                    batch, new = new[:count], new[count:]
                    outcomes = await asyncio.gather(*map(self._fetch, batch))
                    for photo, outcome in zip(batch, outcomes, strict=True):
                        self._add(photo, *outcome)
                logging.log_every_n_seconds(logging.INFO, "Kept %d photos.", 10, len(self.rows))
                if len(self.rows) >= limit:
                    return

    async def _pages(self, first: int, last: int) -> AsyncIterator[list[dict[str, Any]]]:
        """`total` is often too low, so the pages are read until one brings nothing new."""
        can_halve = last - first >= 2 * SHORTEST_WINDOW
        total, photos = await self._search(first, last, 1)
        seen, page_size = set[str](), PER_PAGE
        for number in range(1, RESULT_CAP // SMALLEST_PAGE + 1):
            if total > RESULT_CAP and can_halve:
                break
            if number > 1:
                photos = (await self._search(first, last, number))[1]
            ids = {photo["id"] for photo in photos}
            more_promised = not ids and number * page_size < total
            if ids <= seen and not more_promised:
                break
            page_size = min(page_size, max(len(ids), SMALLEST_PAGE)) if ids else page_size
            seen |= ids
            yield photos
        if total <= RESULT_CAP and len(seen) < NEARLY_CAPPED:
            return
        if not can_halve:
            logging.warning(
                "Flickr gives at most %d photos that were uploaded within ten minutes, and those "
                "from %s may be more. A narrower --query gets the rest.",
                *(RESULT_CAP, datetime.fromtimestamp(first, UTC).isoformat()),
            )
            return
        middle = (first + last) // 2
        for window in ((first, middle), (middle + 1, last)):
            async for page in self._pages(*window):
                yield page

    async def _search(self, *place: int) -> tuple[int, list[dict[str, Any]]]:
        """An empty page may be a slip, so it is asked for twice, and again by a later run."""
        query = "select total, photos from pages where (first, last, page) = (?, ?, ?)"
        if (known := self._state.execute(query, place).fetchone()) and known[1] != "[]":
            return known[0], json.loads(known[1])
        total, photos = await self._flickr.search(*place)
        if not photos:
            total, photos = await self._flickr.search(*place)
        row = (*place, total, json.dumps(photos))
        self._state.execute("replace into pages values (?, ?, ?, ?, ?)", row)
        return total, photos

    async def _fetch(self, photo: dict[str, Any]) -> tuple[str, str, str]:
        """The photo's file and digest, or else why it is dropped."""
        url, licenses = next(filter(None, map(photo.get, SIZES)), None), self._settings.licenses
        for wrong, cause in (
            (licenses and str(photo.get("license")) not in licenses, "another licence"),
            (not _description(photo).strip(), "no description"),
            (not url or not re.fullmatch(r"[\w-]{1,64}", photo["id"]), "no usable address"),
        ):
            if wrong:
                return "", "", cause
        query = "select file, digest, dropped from downloads where id = ?"
        known = self._state.execute(query, [photo["id"]]).fetchone()
        if known and known[2] == "HTTP 403":  # Release 0.1 took it for final.
            known = None
        if known and (known[2] or known[1] in self._digests or (self._folder / known[0]).exists()):
            return known
        try:
            async with self._slots:
                content = await self._flickr.download(str(url))
            name = f"photos/{photo['id']}.{_extension(content)}"
            atomic.write_bytes(self._folder / name, content)
            outcome = (name, hashlib.sha256(content).hexdigest(), "")
        except (Passing, Forbidden):
            return "", "", FAILED
        except Gone as error:
            outcome = ("", "", str(error))
        self._state.execute("replace into downloads values (?, ?, ?, ?)", (photo["id"], *outcome))
        return outcome

    def _add(self, photo: dict[str, Any], name: str, digest: str, dropped: str) -> None:
        if digest in self._digests:
            (self._folder / name).unlink(missing_ok=True)
            dropped = "same file as another photo"
        if dropped:
            self.dropped[dropped] += 1
            return
        self._digests.add(digest)
        self.rows.append(
            {
                "image": name,
                "description": _description(photo),
                "title": photo.get("title", ""),
                "tags": str(photo.get("tags") or "").split(),
                "owner": photo.get("owner", ""),
                "owner_name": photo.get("ownername", ""),
                "license": str(photo.get("license", "")),
                "url": f"https://www.flickr.com/photos/{photo.get('owner')}/{photo['id']}",
            }
        )


def _description(photo: dict[str, Any]) -> str:
    value = photo.get("description")
    return str((value.get("_content") if isinstance(value, dict) else value) or "")


def _extension(content: bytes) -> str:
    try:
        with Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "GIF", "WEBP")) as image:
            image.draft(None, (64, 64))
            image.load()
            return {"JPEG": "jpg", "MPO": "jpg"}.get(str(image.format), str(image.format).lower())
    except Exception as error:  # Each decoder has its own errors for damaged data.
        raise Gone("not a whole photo") from error
