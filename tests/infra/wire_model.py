"""A model server that sends exact bytes, and waits or hangs up on cue, for all three APIs."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()  # hangs up
DONE = b"data: [DONE]\n\n"


@dataclass
class Sends:
    """Each piece is bytes, DROP, or a threading.Event to wait for. The head goes with the first bytes."""

    pieces: list
    status: int = 200
    headers: dict = field(default_factory=dict)
    content_type: str = "application/json"

    def after(self, cue):
        return Sends([cue, *self.pieces], self.status, self.headers, self.content_type)


@dataclass
class Received:
    path: str
    headers: dict
    body: object


def whole(body, status=200, headers=None):
    return Sends([json.dumps(body).encode()], status, headers or {})


def error(status, message, headers=None):
    return whole({"error": {"message": message}}, status, {"retry-after-ms": "1", **(headers or {})})


def event(content):
    name = f"event: {content['type']}\n" if "type" in content else ""
    return f"{name}data: {json.dumps(content)}\n\n".encode()


def stream(*pieces):
    pieces = [event(piece) if isinstance(piece, dict) else piece for piece in pieces]
    return Sends(pieces, content_type="text/event-stream")


def completion(message, choice=None, **more):
    message = {"role": "assistant"} | ({"content": message} if isinstance(message, str) else message)
    first = {"index": 0, "message": message, "finish_reason": "stop", **(choice or {})}
    return whole({"choices": [first], "usage": {"prompt_tokens": 100, "completion_tokens": 10}, **more})


def chunk(finish_reason=None, choice=None, **delta):
    first = {"index": 0, "delta": delta, "finish_reason": finish_reason, **(choice or {})}
    return {"object": "chat.completion.chunk", "choices": [first]}


def usage_chunk(completion_tokens=10):
    return {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": completion_tokens}}


class WireModel(ThreadingHTTPServer):
    """`replies` is a list of Sends, or a function from the request's body to one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies = []
        self.received = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        replies = self.server.replies
        reply = replies(body) if callable(replies) else replies.pop(0)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.received.append(Received(self.path, headers, body))
        is_started = False
        for piece in reply.pieces:
            if isinstance(piece, threading.Event) and piece.wait(60):
                continue
            if not isinstance(piece, bytes):
                self.close_connection = True
                return
            if not is_started:
                is_started = True
                self.send_response(reply.status)
                for name, value in {"Content-Type": reply.content_type, **reply.headers}.items():
                    self.send_header(name, value)
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
