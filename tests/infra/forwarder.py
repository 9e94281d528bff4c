"""A TCP forwarder on loopback, whose connections a test can cut or stall."""

import contextlib
import ctypes
import socket
import threading


def enter_network(name):
    """Move this thread, and those that it starts, into a named network namespace."""
    with open(f"/run/netns/{name}") as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


class Forwarder:
    def __init__(self, target, netns=None):
        self.target = target
        self.is_stalled = False  # swallows everything
        self.is_refusing = False
        self.cut_at = None  # the next response that holds these bytes is lost with its connection
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(netns,), daemon=True).start()

    def cut(self):
        for connection in list(self._sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self, netns):
        if netns:
            enter_network(netns)
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, near):
        with contextlib.suppress(OSError), near, socket.create_connection(self.target) as far:
            if self.is_refusing:
                return
            self._sockets |= {near, far}
            asking = threading.Thread(target=self._copy, args=(near, far, False), daemon=True)
            asking.start()
            self._copy(far, near, True)
            asking.join()
            self._sockets -= {near, far}

    def _copy(self, source, sink, is_response):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                if is_response and self.cut_at and self.cut_at in data:
                    self.cut_at = None
                    break
                if not self.is_stalled:
                    sink.sendall(data)
        for connection in (source, sink):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
