"""Pages of the tests' own, and a short way to act on them."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orchard_gym as og


class Driver:
    def __init__(self, env, seed=0):
        self.env = env
        self.obs, self.info = env.reset(seed=seed)

    def step(self, *actions):
        action = actions[0] if len(actions) == 1 else f"[{', '.join(actions)}]"
        self.obs, self.reward, self.terminated, self.truncated, self.info = self.env.step(action)
        return self.info["messages"][0]["content"]

    def do(self, name, **arguments):
        return self.step(og.call(name, **arguments))

    def click(self, name, **arguments):
        return self.do("click", point_2d=self.point(name), **arguments)

    def press(self, *keys, **arguments):
        return self.do("press_keys", keys=keys, **arguments)

    def element(self, name):
        (found,) = [element for element in self.info["elements"] if element["name"] == name]
        return found

    def point(self, name):
        x, y, width, height = self.element(name)["box"]
        return [x + width // 2, y + height // 2]

    @property
    def names(self):
        return [element["name"] for element in self.info["elements"]]

    def js(self, expression):
        return self.env.unwrapped._visit.page.evaluate(expression)


class Server(ThreadingHTTPServer):
    """`pages` holds, by path, a text, a (status, text) pair, or a function that gets the handler."""

    def __init__(self, pages):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests = pages, []
        self.stopping = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # the browser hangs up on what it no longer needs


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.command} {self.path}")
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        page = self.server.pages.get(self.path.partition("?")[0], (404, "Nothing here"))
        if page := page(self) if callable(page) else page:
            status, text = (200, page) if isinstance(page, str) else page
            self.begin(status, {"Content-Type": "text/html", "Content-Length": len(text.encode())})
            self.wfile.write(text.encode())

    do_POST = do_GET

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass
