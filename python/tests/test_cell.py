"""The kernel's side of a notebook's cell."""

import gc
import json

import pytest
from helpers import eventually, grey
from remote import Client

import cuglass

anywidget = pytest.importorskip("anywidget", reason="needs anywidget")


@pytest.fixture
def display(monkeypatch):
    """Displays a viewer, and gives its cell, which lists what it has sent."""

    def send(cell, content, buffers=None):
        vars(cell).setdefault("sent", []).append(buffers[0] if buffers else json.loads(content))

    def display(viewer):
        cells = []
        monkeypatch.setattr("ipywidgets.Widget._widget_construction_callback", cells.append)
        viewer._repr_mimebundle_()
        return next(cell for cell in cells if isinstance(cell, anywidget.AnyWidget))

    monkeypatch.setattr(anywidget.AnyWidget, "send", send)
    return display


def has_picture(cell):
    return any(isinstance(message, bytes) and len(message) > 4 for message in vars(cell).get("sent", []))


def test_a_cell_does_not_keep_its_viewer_open(display, tmp_path):
    viewer = cuglass.Viewer(out=tmp_path / "a.png")
    viewer.show(grey(9))
    display(viewer)
    del viewer
    gc.collect()
    assert (tmp_path / "a.png").exists()


def test_cells_that_are_closed_or_silent_leave_room_for_a_browser(display, served):
    served.show(grey(80))
    for _ in range(10):
        display(served).close()
    cells = [display(served) for _ in range(8)]
    eventually(lambda: all(map(has_picture, cells)))
    with Client(served.link) as client:
        client.sees(80)


def test_a_view_that_opens_after_the_end_gets_the_last_picture(display):
    with cuglass.Viewer(window=False) as viewer:
        viewer.show(grey(80))
        cell = display(viewer)
    eventually(lambda: cell.session is None)
    cell.sent.clear()
    cell.take(cell, "opened", [])
    assert has_picture(cell) and cell.sent[-1] == {"type": "ended"}


def test_a_hidden_view_stops_a_cell_only_if_it_is_the_last(display):
    class Listening:
        def __init__(self):
            self.texts = []
            self.receive = self.texts.append

    hidden = json.dumps({"type": "watching", "value": False})
    with cuglass.Viewer(window=False) as viewer:
        cell = display(viewer)
        session, cell.session = cell.session, Listening()
        for text in ["opened", "opened", hidden]:
            cell.take(cell, text, [])
        assert cell.session.texts == []
        for text in ["closed", hidden]:
            cell.take(cell, text, [])
        assert cell.session.texts == [hidden]
        cell.session = session
