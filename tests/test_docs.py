import re
import shlex
import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
PAGES = sorted([*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md"), PROJECT / "examples/README.md"])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))


def parse_code_blocks(page):
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"))


def parse_commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if parse_code_blocks(page)], ids=lambda p: p.stem
)
def test_code_blocks_run(page, cli, tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in parse_code_blocks(page):
        assert language in ("python", "sh", "console", "text")
        if language == "python":
            exec(block, namespace)
        for program, *arguments in parse_commands(block) if language == "sh" else ():
            result = cli(*arguments)
            assert (program, result.code) == ("dissensus", 0), result.err
        for program, *arguments in parse_commands(block) if language == "console" else ():
            if program == "dissensus":
                result = cli(*arguments, "--help")
                assert result.code == 0, result.err


@each_page
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]
