import unittest

from stencil import DictLoader, Environment, RenderError, TemplateNotFound

TEMPLATES = {
    "base": "[{% block title %}Site{% endblock %}|{% block main %}empty{% endblock %}]",
    "section": "{% extends 'base' %}{% block title %}News - {% super %}{% endblock %}",
    "story": "{% extends 'section' %}{% block title %}Rain - {% super %}{% endblock %}",
    "badge": "{% set n = n + 1 %}{{ n }}",
    "circle": "{% extends 'circle' %}",
    "mirror": "{% include 'mirror' %}",
}


class InheritanceTest(unittest.TestCase):
    def setUp(self):
        self.env = Environment(DictLoader(TEMPLATES))

    def test_override(self):
        source = "{% extends 'base' %}ignored{% block main %}text{% endblock %}"
        self.assertEqual(self.env.render_string(source), "[Site|text]")

    def test_super_through_three_levels(self):
        self.assertEqual(self.env.render("story"), "[Rain - News - Site|empty]")

    def test_include_has_its_own_scope(self):
        self.assertEqual(self.env.render_string("{% include 'badge' %} {{ n }}", n=1), "2 1")

    def test_missing_include(self):
        with self.assertRaises(TemplateNotFound):
            self.env.render_string("{% include 'absent' %}")

    def test_inheritance_cycle(self):
        with self.assertRaises(RenderError):
            self.env.render("circle")

    def test_endless_include(self):
        with self.assertRaises(RenderError):
            self.env.render("mirror")
