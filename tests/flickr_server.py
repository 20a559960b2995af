"""A loopback server with the Flickr API's known habits."""

import contextlib
import io
import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlparse

from PIL import Image

KEY = "secret-key-0123"
LICENSES = ("11", "0")
FIRST_UPLOAD = 1_300_000_000
# Photos with a fault. The last two can still be had.
REMOVED, REPEAT, STALLED, MISSING, NO_ADDRESS, NOT_A_PHOTO, BUSY, OTHER_SIZE = range(1, 9)


def png(number):
    Image.new("RGB", (4, 4), (number % 256, number // 256, 0)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        url = urlparse(self.path)
        self.server.asked[url.path] += 1
        with contextlib.suppress(ConnectionError):
            if url.path == "/rest":
                self.server.calls.append(time.monotonic())
                self.reply(json.dumps(self.search(dict(parse_qsl(url.query)))).encode())
            elif "unavailable" in url.path:
                self.reply(png(60_000))
            else:
                self.photo(int(url.path[1:]), self.server.asked[url.path])

    def photo(self, number, tries):
        now, server = time.monotonic(), self.server
        if number == server.limit_at and tries == 1:
            server.limited_until = now + 1
        if now < server.limited_until:
            server.refused += 1
            self.reply(b"", 429, **{"Retry-After": 1})
        elif number in server.forbidden:
            self.reply(b"", 403)
        elif number == REMOVED:
            self.reply(b"", 302, Location="/images/photo_unavailable.png")
        elif number == MISSING or (number == BUSY and tries < 3):
            self.reply(b"", 404 if number == MISSING else 429)
        elif number == STALLED:
            self.send_response(200)
            self.end_headers()
            for _ in range(300):
                self.wfile.write(b"x")
                time.sleep(0.05)
        else:
            self.reply(
                b"<html>" if number == NOT_A_PHOTO else png(0 if number == REPEAT else number)
            )

    def search(self, query):
        if query["api_key"] != KEY:
            return {"stat": "fail", "code": 100, "message": "Invalid API Key"}
        if self.server.down or self.server.asked["/rest"] % 4 == 2:
            code = 105 if self.server.down or self.server.asked["/rest"] % 8 == 6 else 0
            return {"stat": "fail", "code": code, "message": f"Not currently available for {KEY}"}
        low, high = int(query["min_upload_date"]), int(query["max_upload_date"])
        self.server.windows.append(high - low)
        if high - low < 300:  # Short windows are fuzzy.
            low, high = low - 150, high + 150
        licenses = query.get("license", ",".join(LICENSES)).split(",")
        found = [
            number
            for number in range(self.server.count)
            if low <= FIRST_UPLOAD + number // 3 * self.server.gap <= high
            and LICENSES[number % 2] in licenses
        ]
        size = min(500, int(query["per_page"]))
        start = (int(query["page"]) - 1) * size % 4000  # Later pages repeat earlier ones.
        self.server.asked[place := (low, high, start)] += 1
        if start == size and self.server.asked[place] == 1:  # The second page is empty, once.
            start = len(found)
        return {
            "stat": "ok",
            "photos": {
                "total": str(int(len(found) * self.server.share_counted)),
                "photo": list(map(self.entry, found[start : start + size])),
            },
        }

    def entry(self, number):
        size = {NO_ADDRESS: "none", OTHER_SIZE: "url_m"}.get(number, "url_z")
        described = number < 10 or number % self.server.every == 0
        return {
            "id": str(number),
            "owner": f"{number % 7}@N00",
            "license": LICENSES[number % 2],
            "tags": "nyc street",
            "description": {"_content": f"Street <b>number</b> {number}" * described},
            size: f"http://127.0.0.1:{self.server.server_port}/{number}",
        }


@contextlib.contextmanager
def serve(count, every=1):
    """Every `every`th photo has a description."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(64)
        server.count, server.every, server.asked, server.calls = count, every, Counter(), []
        server.down, server.forbidden, server.windows = False, set(), []
        server.gap, server.share_counted = 40_000, 1  # seconds between uploads; how low `total` is
        server.limit_at, server.limited_until, server.refused = None, 0, 0
        server.flags = (
            f"--api_url=http://127.0.0.1:{server.server_port}/rest",
            "--licenses=",
            "--query=new york",
        )
        server.flags += ("--backoff=0.01", "--calls_per_hour=1e6", "--timeout=1", "--retries=2")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
