"""Connections to servers that a test can hold, break or cut."""

import socket
import threading
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit


class Hold:
    def __init__(self, marker, passing_bytes):
        self.marker, self._passing_bytes = marker, passing_bytes
        self.caught, self.released = threading.Event(), threading.Event()

    def keep(self, data, client, engine):
        if self._passing_bytes:
            end = data.index(self.marker) + self._passing_bytes
            while len(data) <= end and (more := client.recv(1 << 20)):
                data += more
            engine.sendall(data[:end])
            data = data[end:]
        self.caught.set()
        self.released.wait()
        return data


class _Listener:
    """Stands in for a server at its own `url`, and gives each connection to `_serve` on a thread."""

    def __init__(self, url):
        self._target = urlsplit(url)
        self._server = socket.create_server(("127.0.0.1", 0))
        credentials = self._target.netloc.rpartition("@")[0]
        self.url = self._target._replace(
            netloc=f"{credentials}@127.0.0.1:{self._server.getsockname()[1]}"
        ).geturl()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._server.accept()[0]], daemon=True).start()


class Relay(_Listener):
    """A way to the warehouse that can hold a request, or break just as an answer comes back."""

    def __init__(self, url):
        self.losing = threading.Event()  # Set it, and the next answer is lost.
        self.on_loss = lambda: None
        self._hold = None
        super().__init__(url)

    def hold(self, marker, passing_bytes=None):
        """Hold the next request that has `marker`, whole or from so many bytes after the marker."""
        self._hold = Hold(marker, passing_bytes)
        return self._hold

    def _serve(self, client):
        address = (self._target.hostname, self._target.port)
        with client, suppress(OSError), ExitStack() as connected:
            # Closing is not enough to tell the client, while another thread is reading from it.
            connected.callback(client.shutdown, socket.SHUT_RDWR)
            engine = connected.enter_context(socket.create_connection(address))
            for end in (client, engine):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._forward, args=[client, engine], daemon=True).start()
            while (data := engine.recv(1 << 20)) and not self.losing.is_set():
                client.sendall(data)
            if data:
                self.losing.clear()
                self.on_loss()

    def _forward(self, client, engine):
        with suppress(OSError):
            while data := client.recv(1 << 20):
                if (hold := self._hold) and hold.marker in data:
                    self._hold = None
                    data = hold.keep(data, client, engine)
                engine.sendall(data)
            engine.shutdown(socket.SHUT_RDWR)


class Cable(_Listener):
    """A way to a server. While it is cut, nothing passes and no connection is closed."""

    def __init__(self, url):
        self.is_whole = threading.Event()
        self.is_whole.set()
        super().__init__(url)

    def close(self):
        self.is_whole.set()
        super().close()

    def _serve(self, client):
        address = (self._target.hostname, self._target.port)
        with client, suppress(OSError), socket.create_connection(address) as server:
            threading.Thread(target=self._forward, args=[client, server], daemon=True).start()
            self._forward(server, client)

    def _forward(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and self.is_whole.wait():
                sink.sendall(data)
        self.is_whole.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
