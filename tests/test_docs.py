"""Runs the manual's `python` and `console` examples."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from surprise_mf import make_ratings
from surprise_mf.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```(python|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run_examples(page):
    """Runs a page's examples in the current folder, and returns the names that they define."""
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
    return names


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)


def test_the_service_answers_eight_clients_through_fold_ins_and_reloads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples(ROOT / "docs/serving.md")

    def visit(k):
        replies = []
        for turn in range(12):
            replies.append(client.post(f"/users/new {k}/events", params={"item": [4, turn]}))
            if turn % 4 == k:
                names["model"].save("model.smf")
                replies.append(client.post("/reload"))
            replies.append(client.get(f"/users/new {k}/recommendations"))
            replies.append(client.get("/recommendations", params={"item": [9, turn], "n": 3}))
            assert [len(reply.json()) for reply in replies[-2:]] == [10, 3]
        return {reply.status_code for reply in replies}

    with TestClient(names["app"]) as client, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(visit, range(8))) == [{200}] * 8
        assert client.post("/users/a/events", params={"item": "nothing"}).status_code == 422


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
