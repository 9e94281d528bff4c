import unittest

from waypoint import App, Client, RoutingError


def app_with(*patterns):
    app = App()
    for pattern in patterns:
        app.route(pattern, name=pattern)(lambda request, _pattern=pattern, **found: [_pattern, found])
    return app


class MatchingTest(unittest.TestCase):
    def test_parameters(self):
        client = Client(app_with("/<team>/<int:number>"))
        self.assertEqual(client.get("/red/12").json()[1], {"team": "red", "number": 12})

    def test_parameters_are_decoded(self):
        client = Client(app_with("/<word>"))
        self.assertEqual(client.get("/caf%C3%A9%20noir").json()[1], {"word": "café noir"})

    def test_path_takes_the_rest(self):
        client = Client(app_with("/static/<path:file>"))
        self.assertEqual(client.get("/static/css/site.css").json()[1], {"file": "css/site.css"})

    def test_not_found(self):
        client = Client(app_with("/users/<int:number>"))
        for target in ("/users", "/users/", "/users/x", "/users/1/2"):
            self.assertEqual(client.get(target).status, 404)

    def test_specific_route_wins(self):
        client = Client(app_with("/users/<name>", "/users/<int:number>", "/users/me"))
        self.assertEqual(client.get("/users/me").json()[0], "/users/me")
        self.assertEqual(client.get("/users/4").json()[0], "/users/<int:number>")

    def test_method_not_allowed(self):
        app = App()
        app.route("/jobs", ["PUT"])(lambda request: "put")
        app.route("/jobs", ["post"])(lambda request: "post")
        self.assertEqual(Client(app).post("/jobs").text(), "post")
        response = Client(app).get("/jobs")
        self.assertEqual((response.status, response.headers["Allow"]), (405, "POST, PUT"))

    def test_malformed_patterns(self):
        for pattern in ("users", "/<float:x>", "/<path:rest>/edit"):
            with self.assertRaises(RoutingError):
                app_with(pattern)


class BuildingTest(unittest.TestCase):
    def test_extra_values_become_the_query(self):
        url = app_with("/<word>").url_for("/<word>", word="a b", tag=["x", "y"])
        self.assertEqual(url, "/a%20b?tag=x&tag=y")

    def test_missing_value(self):
        with self.assertRaises(RoutingError):
            app_with("/<word>").url_for("/<word>")

    def test_unknown_name(self):
        with self.assertRaises(RoutingError):
            App().url_for("home")
