"""A scripted client of a served viewer, and a slow link to one."""

import collections
import contextlib
import io
import json
import socket
import struct
import threading
import time
from urllib.parse import urlsplit

import numpy as np
from PIL import Image
from websockets.exceptions import ConnectionClosedOK
from websockets.sync.client import connect

PATIENCE = 60


def open_socket(link, **options):
    return connect(link.replace("http", "ws", 1), max_size=None, proxy=None, close_timeout=1, **options)


class Client:
    """It does what page.js does."""

    def __init__(self, link, size=(320, 240)):
        self.closing = contextlib.ExitStack()
        self.socket = self.closing.enter_context(open_socket(link))
        self.canvas = None
        self.last = b""
        self.texts = []
        self.send("watching", value=True)
        self.send("size", width=size[0], height=size[1], scale=1)

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.closing.close()

    def send(self, kind, **fields):
        with contextlib.suppress(ConnectionClosedOK):
            self.socket.send(json.dumps({"type": kind, **fields}))

    def press(self, key):
        self.send("key", key=key, down=True)
        self.send("key", key=key, down=False)

    def drag(self, *path, pause=0.0):
        self.send("cursor", x=path[0][0], y=path[0][1])
        self.send("button", button=0, down=True)
        for x, y in path[1:]:
            self.receive_for(pause)
            self.send("cursor", x=x, y=y)
        self.send("button", button=0, down=False)

    def receive(self, timeout, decode=True):
        """Takes one message, and says whether it was a picture."""
        try:
            message = self.socket.recv(timeout)
        except TimeoutError:
            return False
        if isinstance(message, str):
            self.texts.append(json.loads(message))
            return False
        self.last = message
        if decode and len(message) > 4:
            self.draw(message)
        self.send("shown", number=struct.unpack_from("<I", message)[0])
        return len(message) > 4

    def receive_picture(self, decode=True):
        deadline = time.monotonic() + PATIENCE
        while not self.receive(1, decode):
            assert time.monotonic() < deadline

    def receive_for(self, seconds, decode=True):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.receive(left, decode)

    def draw(self, message):
        width, height, shrink = struct.unpack_from("<3I", message, 4)
        if self.canvas is None or self.canvas.size != (width, height):
            self.canvas = Image.new("RGB", (width, height))
        at = 16
        while at < len(message):
            top, length = struct.unpack_from("<2I", message, at)
            strip = Image.open(io.BytesIO(message[at + 8 : at + 8 + length]))
            self.canvas.paste(strip.resize((strip.width * shrink, strip.height * shrink), Image.NEAREST), (0, top))
            at += 8 + length

    def until(self, holds):
        """Receives until the canvas passes a test, and gives it."""
        deadline = time.monotonic() + PATIENCE
        while self.canvas is None or not holds(np.int16(self.canvas)):
            assert time.monotonic() < deadline
            self.receive(0.05)
        return np.int16(self.canvas)

    def sees(self, colour):
        return self.until(lambda canvas: has_colour(canvas, colour))


def has_colour(canvas, colour, at=(0.5, 0.5)):
    found = canvas[int(at[1] * canvas.shape[0]), int(at[0] * canvas.shape[1]), :3]
    return np.abs(np.int16(found) - colour).max() <= 4


def address_of(link):
    return urlsplit(link).hostname, urlsplit(link).port


class Proxy:
    """A link with a rate in bits a second, a round trip in seconds, and a buffer of any size."""

    def __init__(self, link, rate=1e10, round_trip=0.0):
        self.target, self.rate, self.delay = address_of(link), rate, round_trip / 2
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.link = link.replace(f":{self.target[1]}/", f":{self.listener.getsockname()[1]}/")
        self.sockets = []
        self.is_down = False
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_exception):
        self.sockets.append(self.listener)
        self.cut()

    def cut(self):
        while self.sockets:
            with contextlib.suppress(OSError), self.sockets.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                if self.is_down:
                    near.close()
                    continue
                far = socket.create_connection(self.target)
                self.sockets += [near, far]
                for source, sink in [(near, far), (far, near)]:
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    pieces, count = collections.deque(), threading.Semaphore(0)
                    threading.Thread(target=self.read, args=[source, pieces, count], daemon=True).start()
                    threading.Thread(target=self.write, args=[sink, pieces, count], daemon=True).start()

    def read(self, source, pieces, count):
        free_at, piece = 0.0, None
        while piece != b"":
            try:
                piece = source.recv(16384)
            except OSError:
                piece = b""
            free_at = max(free_at, time.monotonic()) + 8 * len(piece) / self.rate
            pieces.append((free_at + self.delay, piece))
            count.release()

    def write(self, sink, pieces, count):
        with contextlib.suppress(OSError):
            while count.acquire():
                due_at, piece = pieces.popleft()
                time.sleep(max(due_at - time.monotonic(), 0))
                if not piece:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(piece)
