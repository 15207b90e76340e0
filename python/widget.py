"""A notebook's live cell. It carries messages between a viewer's session and page.js, and is built into the module."""

import json
import threading
from collections.abc import Callable
from typing import Any, Protocol

import anywidget
import traitlets


class Session(Protocol):
    def next_message(self) -> str | bytes | None: ...
    def receive(self, text: str) -> None: ...
    def close(self) -> None: ...


ENDED = json.dumps({"type": "ended"})


def starts_at_top(message: bytes) -> bool:
    return message[16:20] == bytes(4)


class Cell(anywidget.AnyWidget):  # type: ignore[misc, unused-ignore]
    """It has a session while any view of it is open."""

    size = traitlets.List[int]().tag(sync=True)
    session: Session | None = None

    def __init__(self, open_session: Callable[[], Session | None], script: str, size: tuple[int, int]) -> None:
        self._esm = script
        super().__init__(size=list(size))
        self.open_session = open_session
        self.views = 0
        # The last two runs of messages that start at the top. They hold the last picture, and any sharper rows of it.
        self.recent: list[list[bytes]] = [[]]
        self.on_msg(self.take)
        # While a cell runs, its view cannot say that it has opened.
        self.connect()

    def connect(self) -> None:
        self.session = self.open_session()
        if self.session:
            threading.Thread(target=self.pass_on, args=[self.session], name="cuglass cell", daemon=True).start()

    def disconnect(self) -> None:
        session, self.session = self.session, None
        if session:
            session.close()

    def close(self) -> None:
        self.disconnect()
        super().close()

    def send_picture(self, message: bytes) -> None:
        # ipywidgets fails on a message with no content.
        self.send("", buffers=[message])

    def pass_on(self, session: Session) -> None:
        while (message := session.next_message()) is not None:
            if isinstance(message, str):
                self.send(message)
                continue
            if starts_at_top(message):
                self.recent = [self.recent[-1], [message]]
            elif len(message) > 4:
                self.recent[-1].append(message)
            self.send_picture(message)
        if self.session is session:
            self.session = None

    def take(self, _cell: "Cell", text: str, _buffers: list[bytes]) -> None:
        if text == "opened":
            self.views += 1
            if not self.session:
                self.connect()
            if not self.session:
                for message in [message for run in self.recent for message in run]:
                    self.send_picture(message)
                self.send(ENDED)
        elif text == "closed":
            self.views = max(self.views - 1, 0)
            if self.views == 0:
                self.disconnect()
        # One view that is hidden does not stop the others.
        elif self.session and not (self.views > 1 and json.loads(text) == {"type": "watching", "value": False}):
            self.session.receive(text)


def mime_bundle(open_session: Callable[[], Session | None], script: str, size: tuple[int, int]) -> Any:
    cell = Cell(open_session, script, size)
    if cell.session:
        return cell._repr_mimebundle_()
    cell.close()
    return {}
