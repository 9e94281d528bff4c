import tempfile
import unittest
from pathlib import Path

from stencil import ChainLoader, DictLoader, Environment, FileLoader, TemplateNotFound


class LoaderTest(unittest.TestCase):
    def test_unchanged_template_is_cached(self):
        env = Environment(DictLoader({"a": "A"}))
        self.assertIs(env.get_template("a"), env.get_template("a"))

    def test_changed_template_is_reloaded(self):
        loader = DictLoader({"a": "old"})
        env = Environment(loader)
        env.render("a")
        loader.put("a", "new")
        self.assertEqual(env.render("a"), "new")

    def test_least_recently_used_is_dropped(self):
        env = Environment(DictLoader({"a": "A", "b": "B", "c": "C"}), cache_size=2)
        first, second = env.get_template("a"), env.get_template("b")
        env.get_template("a")
        env.get_template("c")
        self.assertIs(env.get_template("a"), first)
        self.assertIsNot(env.get_template("b"), second)

    def test_first_loader_wins(self):
        env = Environment(ChainLoader(DictLoader({"a": "1"}), DictLoader({"a": "2", "b": "3"})))
        self.assertEqual(env.render("a") + env.render("b"), "13")

    def test_files_stay_within_the_directory(self):
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (root / "site").mkdir()
        (root / "site" / "page").write_text("inside")
        (root / "other").write_text("outside")
        env = Environment(FileLoader(root / "site"))
        self.assertEqual(env.render("page"), "inside")
        with self.assertRaises(TemplateNotFound):
            env.render("../other")
