"""Flickr's search and photo servers, with the rate limit, retries and time limits."""

import asyncio
import itertools
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import aiohttp

from tf_sglstm.errors import InputError
from tf_sglstm.flickr.settings import CrawlSettings

Result = TypeVar("Result")
PER_PAGE = 500
SIZES = ("url_z", "url_c", "url_l", "url_m", "url_n", "url_o")  # in order of preference
PASSING_CODES = (0, 10, 105, 201)
MAX_BYTES = 100_000_000
LONGEST_WAIT = 3600


class Passing(Exception):
    """A failure that another try may not meet. Its message never holds the key."""

    def __init__(self, message: str, wait: float = 0.0) -> None:
        super().__init__(message)
        self.wait = wait


class Busy(Passing):
    """HTTP 429."""


class Forbidden(Exception):
    """HTTP 403 from a photo server. Trying again at once does not help, but a later run may."""


class Gone(Exception):
    """A reply that no other try will change."""


class Flickr:
    def __init__(self, session: aiohttp.ClientSession, key: str, settings: CrawlSettings) -> None:
        self._session, self._key, self._settings = session, key, settings
        self._next_call = self._paused_until = 0.0

    async def search(self, first: int, last: int, page: int) -> tuple[int, list[dict[str, Any]]]:
        """The total, and one page, of the photos uploaded from `first` to `last` inclusive."""
        settings = self._settings
        query = {
            "method": "flickr.photos.search",
            "api_key": self._key,
            "format": "json",
            "nojsoncallback": 1,
            "text": settings.query,  # It is sought in titles, descriptions and tags.
            "media": "photos",
            "sort": "date-posted-asc",
            "min_upload_date": first,
            "max_upload_date": last,
            "per_page": PER_PAGE,
            "page": page,
            "extras": ",".join(("description", "tags", "license", "owner_name", *SIZES)),
        } | ({"license": ",".join(settings.licenses)} if settings.licenses else {})
        try:
            return await self._retrying(lambda: self._call(query))
        except (Passing, Forbidden, Gone) as error:
            cause = str(error).replace(self._key, "[key]")
            raise InputError(
                f"Flickr's search failed: {cause}. The same command resumes."
            ) from None

    async def _call(self, query: Mapping[str, Any]) -> tuple[int, list[dict[str, Any]]]:
        await asyncio.sleep(self._next_call - time.monotonic())
        self._next_call = time.monotonic() + 3600 / self._settings.calls_per_hour
        try:
            reply = json.loads(await self._get(self._settings.api_url, query))
            if reply["stat"] == "ok":
                photos = [{**photo, "id": str(photo["id"])} for photo in reply["photos"]["photo"]]
                return int(reply["photos"]["total"]), photos
            code, message = int(reply["code"]), reply.get("message")
        except (ValueError, KeyError, TypeError):
            raise Passing("the reply is not the API's JSON") from None
        if code == 100:
            raise InputError("Flickr refuses the API key in FLICKR_API_KEY (code 100).")
        raise (Passing if code in PASSING_CODES else Gone)(f"code {code}, {message}")

    async def download(self, url: str) -> bytes:
        tries = itertools.count()

        async def attempt() -> bytes:
            while (pause := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            count = next(tries)
            try:
                return await self._get(url, {})
            except Busy as error:  # The limit is on all our downloads, so all of them wait.
                until = time.monotonic() + self._wait(error, count)
                self._paused_until = max(self._paused_until, until)
                raise

        return await self._retrying(attempt)

    async def _get(self, url: str, query: Mapping[str, Any]) -> bytes:
        try:
            # The limit is on the whole reply, so a server that trickles cannot stall the crawl.
            async with (
                asyncio.timeout(self._settings.timeout),
                self._session.get(url, params=query) as reply,
            ):
                if reply.status in (408, 429) or reply.status >= 500:
                    wait = reply.headers.get("Retry-After", "")
                    kind = Busy if reply.status == 429 else Passing
                    raise kind(f"HTTP {reply.status}", int(wait) if wait.isdecimal() else 0)
                if "photo_unavailable" in reply.url.path:
                    raise Gone("removed from Flickr")
                if reply.status == 403:
                    raise Forbidden("HTTP 403")
                if reply.status != 200:
                    raise Gone(f"HTTP {reply.status}")
                body = bytearray()
                async for chunk in reply.content.iter_any():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise Gone(f"more than {MAX_BYTES:,} bytes")
                return bytes(body)
        except TimeoutError:
            raise Passing(f"no whole reply in {self._settings.timeout:g} s") from None
        except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
            raise Gone("not a web address") from None
        except aiohttp.ClientError as error:  # Its own message may quote the address and the key.
            raise Passing(f"no connection ({type(error).__name__})") from None

    async def _retrying(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        for count in range(self._settings.retries):
            try:
                return await attempt()
            except Passing as error:
                await asyncio.sleep(self._wait(error, count))
        return await attempt()

    def _wait(self, error: Passing, count: int) -> float:
        return min(max(error.wait, self._settings.backoff * 2**count), LONGEST_WAIT)
