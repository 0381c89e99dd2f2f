"""A connection to the warehouse that can break just as an answer comes back."""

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


class Relay:
    def __init__(self, url):
        self._target = urlsplit(url)
        self._server = socket.create_server(("127.0.0.1", 0))
        credentials = self._target.netloc.rpartition("@")[0]
        self.url = self._target._replace(
            netloc=f"{credentials}@127.0.0.1:{self._server.getsockname()[1]}"
        ).geturl()
        self.losing = threading.Event()  # Set it, and the next answer is lost.
        self.on_loss = lambda: None
        self._hold = None
        threading.Thread(target=self._accept, daemon=True).start()

    def hold(self, marker, passing_bytes=None):
        """Hold the next request that has `marker`, whole or from so many bytes after the marker."""
        self._hold = Hold(marker, passing_bytes)
        return self._hold

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._server.accept()[0]], daemon=True).start()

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
