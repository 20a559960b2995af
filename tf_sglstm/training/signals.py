"""Lets training finish its step and save before it stops."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class StopRequest:
    number = 0  # of the signal that has come, if one has

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM are only noted."""

        def note(number: int, _: object) -> None:
            self.number = number

        main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
        previous = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
