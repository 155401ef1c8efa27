"""A loopback relay to a test's own server, which can break off as a network does."""

import socket
import threading
from contextlib import suppress
from select import select
from urllib.parse import urlsplit


class Relay:
    """Passes on `limit` messages from its clients, and hangs up before the last one's reply."""

    def __init__(self, url):
        self.messages, self.limit, self._port = 0, None, urlsplit(url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}", f":{self._listener.getsockname()[1]}")
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._pass_on, args=[client], daemon=True).start()

    def _pass_on(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._port)) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (sender := select([client, server], [], [])[0][0]).recv(2**16):
                (client if sender is server else server).sendall(data)
                if sender is client:
                    self.messages += 1
                    if self.messages == self.limit:
                        select([server, client], [], [])  # until it is done, or proves to be a part
                        return
