import unittest

from stencil import Environment, TemplateSyntaxError


def render(source, **variables):
    return Environment().render_string(source, **variables)


class TagTest(unittest.TestCase):
    def test_branches(self):
        source = "{% if n > 1 %}many{% elif n %}one{% else %}zero{% endif %}"
        self.assertEqual([render(source, n=n) for n in range(3)], ["zero", "one", "many"])

    def test_loop_variables(self):
        source = "{% for c in 'ab' %}{{ loop.index }}{{ c }}{% if not loop.last %},{% endif %}{% endfor %}"
        self.assertEqual(render(source), "1a,2b")

    def test_assignment_ends_with_the_loop(self):
        self.assertEqual(render("{% set x = 1 %}{% for c in 'a' %}{% set x = 2 %}{% endfor %}{{ x }}"), "1")

    def test_capture(self):
        self.assertEqual(render("{% set x %}n={{ n }}{% endset %}{{ x }} {{ x }}", n=1), "n=1 n=1")

    def test_comment(self):
        self.assertEqual(render("a{# it's {{ gone }} #}b"), "ab")

    def test_trimming(self):
        self.assertEqual(render("a \n {{- 1 -}} \n b"), "a1b")

    def test_autoescape_off(self):
        self.assertEqual(Environment(autoescape=False).render_string("{{ x }}", x="<"), "<")

    def test_unclosed_tag(self):
        with self.assertRaises(TemplateSyntaxError) as caught:
            render("a\n{% if x %}\nb")
        self.assertEqual((caught.exception.name, caught.exception.line), ("<string>", 2))

    def test_unclosed_delimiter(self):
        with self.assertRaises(TemplateSyntaxError):
            render("{{ x")
