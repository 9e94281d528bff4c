import unittest

from waypoint import App, Client, HTTPError, Response, redirect


class AppTest(unittest.TestCase):
    def setUp(self):
        self.app = App()
        self.client = Client(self.app)

    def test_content_length_counts_bytes(self):
        self.app.route("/")(lambda request: "é")
        self.assertEqual(self.client.get("/").headers["Content-Length"], "2")

    def test_crash_becomes_500(self):
        self.app.route("/")(lambda request: 1 / 0)
        self.assertEqual(self.client.get("/").status, 500)
        self.app.debug = True
        with self.assertRaises(ZeroDivisionError):
            self.client.get("/")

    def test_error_handler(self):
        self.app.error_handler(404)(lambda request, error: {"missing": request.path})
        response = self.client.get("/nope")
        self.assertEqual((response.status, response.json()), (404, {"missing": "/nope"}))

    def test_middleware_order(self):
        self.app.route("/")(lambda request: "page")
        self.app.use(lambda request, call_next: Response(f"outer({call_next(request).text()})"))
        self.app.use(lambda request, call_next: Response(f"inner({call_next(request).text()})"))
        self.assertEqual(self.client.get("/").text(), "outer(inner(page))")

    def test_middleware_can_refuse(self):
        @self.app.use
        def refuse(request, call_next):
            raise HTTPError(403)

        self.assertEqual(self.client.get("/").status, 403)


class ClientTest(unittest.TestCase):
    def setUp(self):
        self.app = App()
        self.client = Client(self.app)
        self.app.route("/echo", ["GET", "POST"])(lambda request: [request.method, request.text()])

    def test_form(self):
        self.app.route("/", ["POST"])(lambda request: request.form()["city"])
        self.assertEqual(self.client.post("/", form={"city": "São Paulo"}).text(), "São Paulo")

    def test_cookie_is_sent_below_its_path(self):
        @self.app.route("/<path:rest>")
        def visit(request, rest):
            response = Response(request.cookies.get("seen", "no"))
            response.set_cookie("seen", "yes", path="/shop")
            return response

        answers = [self.client.get(target).text() for target in ("/shop", "/shop/cart", "/shopping")]
        self.assertEqual(answers, ["no", "yes", "no"])

    def test_redirect_continues_with_get(self):
        self.app.route("/old", ["POST"])(lambda request: redirect("/echo", 303))
        self.assertEqual(self.client.post("/old", body=b"x", follow=True).json(), ["GET", ""])

    def test_307_repeats_the_request(self):
        self.app.route("/old", ["POST"])(lambda request: redirect("/echo", 307))
        self.assertEqual(self.client.post("/old", body=b"x", follow=True).json(), ["POST", "x"])

    def test_redirect_loop(self):
        self.app.route("/loop")(lambda request: redirect("/loop"))
        with self.assertRaises(RuntimeError):
            self.client.get("/loop", follow=True)
