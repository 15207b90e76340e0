"""A notebook's live cell. It carries messages between a viewer's session and page.js, and is built into the module."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

import anywidget
import traitlets


class Session(Protocol):
    def next_message(self) -> str | bytes | None: ...
    def receive(self, text: str) -> None: ...
    def close(self) -> None: ...


class Cell(anywidget.AnyWidget):  # type: ignore[misc, unused-ignore]
    """It has a session while any view of it is open."""

    size = traitlets.List[int]().tag(sync=True)

    def __init__(self, open_session: Callable[[], Session | None], script: str, size: tuple[int, int]) -> None:
        self._esm = script
        super().__init__(size=list(size))
        self.open_session = open_session
        self.session: Session | None = None
        self.views = 0
        self.on_msg(self.take)
        # While a cell runs, its view cannot say that it has opened.
        self.connect()

    def connect(self) -> None:
        self.session = self.open_session()
        if self.session:
            threading.Thread(target=self.pass_on, args=[self.session], name="cuglass cell", daemon=True).start()

    def pass_on(self, session: Session) -> None:
        while (message := session.next_message()) is not None:
            if isinstance(message, str):
                self.send(message)
            else:
                # ipywidgets fails on a message with no content.
                self.send("", buffers=[message])

    def take(self, _cell: "Cell", text: str, _buffers: list[bytes]) -> None:
        if text == "opened":
            self.views += 1
            if not self.session:
                self.connect()
        elif text == "closed":
            self.views = max(self.views - 1, 0)
            if self.session and self.views == 0:
                self.session.close()
                self.session = None
        elif self.session:
            self.session.receive(text)


def mime_bundle(open_session: Callable[[], Session | None], script: str, size: tuple[int, int]) -> Any:
    cell = Cell(open_session, script, size)
    if cell.session:
        return cell._repr_mimebundle_()
    cell.close()
    return {}
