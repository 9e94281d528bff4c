import unittest

from waypoint import Headers, HTTPError, Request, Response


class HeadersTest(unittest.TestCase):
    def test_lookup_ignores_case(self):
        self.assertEqual(Headers({"ETag": "1"})["etag"], "1")

    def test_add_keeps_and_assignment_replaces(self):
        headers = Headers({"Vary": "Accept"})
        headers.add("vary", "Cookie")
        self.assertEqual(headers.get_all("Vary"), ["Accept", "Cookie"])
        headers["VARY"] = "*"
        self.assertEqual(headers.items(), [("VARY", "*")])

    def test_line_breaks_are_rejected(self):
        with self.assertRaises(ValueError):
            Headers({"X-Note": "one\ntwo"})


class RequestTest(unittest.TestCase):
    def test_query(self):
        request = Request("get", "/find?q=red+fox&tag=a&tag=b")
        self.assertEqual((request.method, request.path, request.query["q"]), ("GET", "/find", "red fox"))
        self.assertEqual(request.query.get_all("tag"), ["a", "b"])

    def test_cookies(self):
        self.assertEqual(Request("GET", "/", {"Cookie": "a=1; b=x%3By"}).cookies, {"a": "1", "b": "x;y"})

    def test_json(self):
        request = Request("POST", "/", {"Content-Type": "application/json; charset=utf-8"}, b"[1]")
        self.assertEqual(request.json(), [1])

    def test_bad_json(self):
        with self.assertRaises(HTTPError) as caught:
            Request("POST", "/", {"Content-Type": "application/json"}, b"{").json()
        self.assertEqual(caught.exception.status, 400)


class ResponseTest(unittest.TestCase):
    def test_text_gets_a_content_type(self):
        self.assertEqual(Response("hi").headers["Content-Type"], "text/plain; charset=utf-8")

    def test_set_cookie(self):
        response = Response()
        response.set_cookie("note", "a b", max_age=60, http_only=True)
        self.assertEqual(response.headers["Set-Cookie"], "note=a%20b; Path=/; Max-Age=60; HttpOnly")
