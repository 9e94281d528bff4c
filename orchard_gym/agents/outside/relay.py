"""Runs in a sandbox, on any Python from 3.5: starts the harness, and carries its connections in files.

A sandbox has no network, but on every backend its owner can read and write files. Those named `up.N` go to
the owner, and `down.N` come from it. Each is its own length and then frames. See in_sandbox.py.
"""

import json
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import time

LENGTH = struct.Struct(">I")
FRAME = struct.Struct(">cII")  # kind, number, size
OPEN, DATA, CLOSE, EXIT, ACKNOWLEDGE, KILL = b"o", b"d", b"c", b"x", b"a", b"k"
WINDOW = 16  # files that the owner has not acknowledged
MAX_CONNECTIONS = 64
CHUNK = 1 << 18


def pack(frames):
    # type: (list[tuple[bytes, int, bytes]]) -> bytes
    body = b"".join(FRAME.pack(kind, number, len(data)) + data for kind, number, data in frames)
    return LENGTH.pack(len(body)) + body


def unpack(content):
    # type: (bytes) -> list[tuple[bytes, int, bytes]] | None
    """None until the file is whole."""
    if content[: LENGTH.size] != LENGTH.pack(max(len(content) - LENGTH.size, 0)):
        return None
    frames, position = [], LENGTH.size
    while position < len(content):
        kind, number, size = FRAME.unpack_from(content, position)
        position += FRAME.size + size
        frames.append((kind, number, content[position - size : position]))
    return frames


class Relay:
    def __init__(self):
        # type: () -> None
        with open("settings", encoding="utf-8") as file:
            self.settings = json.load(file)
        os.remove("settings")
        self.listener = socket.socket()
        self.listener.bind(("127.0.0.1", 0))
        self.listener.listen(MAX_CONNECTIONS)
        self.connections = {}  # type: dict[int, socket.socket]
        self.unsent = {}  # type: dict[int, bytearray]
        self.ending = set()  # type: set[int]
        self.accepted = self.written = self.acknowledged = self.received = 0
        self.outgoing = []  # type: list[tuple[bytes, int, bytes]]

    def launch(self, folder):
        # type: (str) -> None
        settings, url = self.settings, "http://127.0.0.1:%d" % self.listener.getsockname()[1]
        variables = dict(os.environb)
        variables.update((name.encode(), value.encode()) for name, value in settings["variables"].items())
        variables.update(
            (name.encode(), (url + rest).encode()) for name, rest in settings["addresses"].items()
        )
        variables[b"PATH"] = settings["path"].encode().replace(b"$PATH", variables.get(b"PATH", b""))
        with open("prompt", "rb") as prompt:
            self.process = subprocess.Popen(
                [b"/bin/sh", b"-c", settings["command"].encode()],
                stdin=prompt,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=variables,
                start_new_session=True,
            )
        self.streams = [stream.fileno() for stream in (self.process.stdout, self.process.stderr) if stream]
        self.tails = dict.fromkeys(self.streams, b"")
        self.open_streams = set(self.streams)

    def run(self):
        # type: () -> None
        active_at = time.monotonic()
        while self.process.poll() is None:
            self.wait(min(0.001 + (time.monotonic() - active_at) / 50, 0.05))
            if self.receive() or self.outgoing:
                active_at = time.monotonic()
            self.flush()
        self.kill()
        for _ in range(20):
            self.wait(0)
        tails = [self.tails[stream].decode("utf-8", "replace") for stream in self.streams]
        self.outgoing = [(EXIT, 0, json.dumps([self.process.returncode] + tails).encode())]
        self.flush()

    def wait(self, seconds):
        # type: (float) -> None
        numbers = {connection.fileno(): number for number, connection in self.connections.items()}
        sources = list(self.open_streams)
        if self.written - self.acknowledged < WINDOW:
            sources += list(numbers) + [self.listener.fileno()] * (len(numbers) < MAX_CONNECTIONS)
        sinks = [descriptor for descriptor, number in numbers.items() if self.unsent[number]]
        readable, writable, _ = select.select(sources, sinks, [], seconds)
        for descriptor in readable:
            if descriptor in self.tails:
                data = os.read(descriptor, CHUNK)
                self.tails[descriptor] = (self.tails[descriptor] + data)[-self.settings["kept_output"] :]
                if not data:
                    self.open_streams.remove(descriptor)
            elif descriptor in numbers:
                self.read(numbers[descriptor])
            else:
                self.accept()
        for descriptor in writable:
            self.write(numbers[descriptor])

    def accept(self):
        # type: () -> None
        connection = self.listener.accept()[0]
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.accepted += 1
        self.connections[self.accepted], self.unsent[self.accepted] = connection, bytearray()
        self.outgoing.append((OPEN, self.accepted, b""))

    def read(self, number):
        # type: (int) -> None
        try:
            data = self.connections[number].recv(CHUNK)
        except OSError:
            data = b""
        if data:
            self.outgoing.append((DATA, number, data))
        else:
            self.close(number)

    def write(self, number):
        # type: (int) -> None
        if number not in self.connections:
            return
        unsent = self.unsent[number]
        try:
            del unsent[: self.connections[number].send(unsent)]
        except BlockingIOError:
            return
        except OSError:
            self.ending.add(number)
            unsent.clear()
        if number in self.ending and not unsent:
            self.close(number)

    def close(self, number):
        # type: (int) -> None
        self.connections.pop(number).close()
        del self.unsent[number]
        self.ending.discard(number)
        self.outgoing.append((CLOSE, number, b""))

    def receive(self):
        # type: () -> bool
        name = "down.%d" % self.received
        try:
            with open(name, "rb") as file:
                frames = unpack(file.read())
        except FileNotFoundError:
            frames = None
        if frames is None:
            return False
        os.remove(name)
        self.received += 1
        for kind, number, data in frames:
            if kind == ACKNOWLEDGE:
                for old in range(self.acknowledged, number):
                    os.remove("up.%d" % old)
                self.acknowledged = number
            elif kind == KILL:
                self.kill()
            elif number in self.connections:
                self.unsent[number] += data
                if kind == CLOSE:
                    self.ending.add(number)
                self.write(number)
        return True

    def flush(self):
        # type: () -> None
        if self.outgoing:
            with open("partial", "wb") as file:
                file.write(pack(self.outgoing))
            os.rename("partial", "up.%d" % self.written)
            self.outgoing, self.written = [], self.written + 1

    def kill(self):
        # type: () -> None
        try:
            os.killpg(self.process.pid, signal.SIGKILL)
        except OSError:
            pass


if __name__ == "__main__":
    start = os.getcwd()
    os.chdir(os.path.dirname(sys.argv[0]))
    relay = Relay()
    relay.launch(start)
    try:
        relay.run()
    finally:
        relay.kill()
