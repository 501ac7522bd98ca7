"""What calls print: the end of it is kept, and each line is passed on to whoever listens."""

import threading
from collections.abc import Callable
from typing import Any

from bench.isolation.wire import END_MARK, PROGRESS_MARK, REASON_MARK

Listener = Callable[[str], None]
_KEPT = 2**14  # bytes


class Output:
    def __init__(self, stream: Any):
        self.tail = bytearray()
        self.ended = threading.Event()
        self.listen(None, None)
        self.reader = threading.Thread(target=self._read, args=(stream,), daemon=True)
        self.reader.start()

    def listen(self, on_line: Listener | None, on_progress: Listener | None) -> None:
        """For the next call."""
        self.on_line, self.on_progress = on_line, on_progress
        self.tail.clear()
        self.ended.clear()

    def text(self) -> str:
        return self.tail.decode(errors="replace")

    def _read(self, stream: Any) -> None:
        is_blank_pending = False
        with stream:
            while line := stream.readline(_KEPT):
                if line.startswith(END_MARK.encode()):
                    self.ended.set()
                elif line.startswith(PROGRESS_MARK.encode()):
                    if self.on_progress:
                        self.on_progress(line[len(PROGRESS_MARK) :].decode(errors="replace").strip())
                elif line.strip():
                    self._keep(b"\n" + line if is_blank_pending else line)
                is_blank_pending = not line.strip()  # a mark starts on a line of its own

    def _keep(self, line: bytes) -> None:
        self.tail += line
        del self.tail[:-_KEPT]
        if self.on_line and REASON_MARK.strip().encode() not in line:
            self.on_line(line.decode(errors="replace").strip("\r\n"))
