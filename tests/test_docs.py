"""Runs the manual's `python` and `console` examples."""

import re
import shlex
from pathlib import Path

import pytest

from surprise_mf import make_ratings
from surprise_mf.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = make_ratings(200, 250, 6000).raw_ratings
    Path("ratings.csv").write_text("".join("{},{},{},{}\n".format(*row) for row in rows))
    Path("titles.csv").write_text("".join(f"{i},Book {i}\n" for i in range(250)))
    names = {}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        else:
            for command in re.findall(r"^\$ surprise-mf (.*)", text, re.MULTILINE):
                assert main(shlex.split(command)) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
