"""The manual's examples run, and print what it says that they do."""

import re
import shlex

import pytest
from support import ROOT


def blocks(page):
    return re.findall(r"```(\w+)(.*?)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "least"), [("docs/tutorial.md", 5), ("docs/office.md", 2), ("docs/design.md", 2)]
)
def test_the_walkthroughs(cli, tmp_path, page, least):
    printed, commands = "", 0
    for language, title, text in blocks(page):
        if language in ("yaml", "python"):
            (tmp_path / re.search(r'"(.*)"', title)[1]).write_text(text)
        elif language == "sh":
            for line in text.splitlines():
                status = int("exits with 1" in line)
                printed = cli(*shlex.split(line, comments=True)[1:], status=status).stdout
                commands += 1
        else:
            for excerpt in text.split("...\n"):
                assert " ".join(excerpt.split()) in " ".join(printed.split())
    assert commands >= least


@pytest.mark.parametrize("page", ["docs/python.md", "docs/audit.md", "CONTRIBUTING.md"])
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = [text for language, _, text in blocks(page) if language == "python"]
    assert any("assert " in example for example in examples)
    for example in examples:
        exec(example, names := {"__name__": "example"})
        for name in [name for name in names if name.startswith("test_")]:
            names[name]()


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
