"""What the tests of pages share: axe-core, and Firefox through its own protocol, Marionette.

Playwright drives only its own build of Firefox, or a later one than Debian's.
"""

import contextlib
import json
import socket
import subprocess
import time
from types import SimpleNamespace

from axe_playwright_python.sync_playwright import Axe

SPECIAL_KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "End": "\ue010", "Backspace": "\ue003"}
SPECIAL_KEYS |= {"Control": "\ue009", "Shift": "\ue008", "ArrowRight": "\ue014"}


def violations(page):
    """Returns what axe-core finds serious or critical in the page, in light and in dark."""
    found = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        for each in Axe().run(page).response["violations"]:
            if each["impact"] in ("serious", "critical"):
                found += [(scheme, each["id"], node["html"][:200]) for node in each["nodes"]]
    return found


def until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value


class Firefox:
    """As much of Playwright's Page as the tests of the keys use."""

    def __init__(self, port):
        self._connection = socket.create_connection(("127.0.0.1", port), timeout=120)
        self._replies = self._connection.makefile("rb")
        self.keyboard = SimpleNamespace(press=self._press)
        self._read()  # its greeting
        self._send("NewSession")
        self._send("SetWindowRect", width=1280, height=900)

    def _read(self):
        length = b"".join(iter(lambda: self._replies.read(1) or b":", b":"))
        return json.loads(self._replies.read(int(length)))

    def _send(self, name, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{name}", arguments]).encode()
        self._connection.sendall(b"%d:%s" % (len(message), message))
        *_, error, result = self._read()
        assert not error, error
        return result

    def _press(self, combination):
        keys = [SPECIAL_KEYS.get(key, key) for key in combination.split("+")]
        steps = [{"type": "keyDown", "value": key} for key in keys]
        steps += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self._send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def goto(self, address):
        self._send("Navigate", url=address)

    def reload(self):
        self._send("Refresh")

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return {expression}", args=[])["value"]


@contextlib.contextmanager
def running_firefox(program, profile):
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = profile / "MarionetteActivePort"
            yield Firefox(int(until(lambda: port.exists() and port.read_text())))
        finally:
            process.terminate()
