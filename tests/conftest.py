import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
from support import simulate_texts

from dissensus.cli import main


@pytest.fixture(scope="session")
def data():
    """The directory of public corpora: lewidi2023/, lewidi2025/ and exports/."""
    if not os.environ.get("DISSENSUS_DATA"):
        pytest.skip("DISSENSUS_DATA does not name the directory of public corpora")
    return Path(os.environ["DISSENSUS_DATA"])


@dataclass
class CommandResult:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_command


@pytest.fixture(scope="session")
def write_lexicon():
    """Write synthetic associations in the layout of EmoLex's word-level file."""
    from dissensus.features.emotions import EMOTIONS

    def write_file(path, entries):
        rows = [
            f"{word}\t{name}\t{int(name in emotions)}"
            for word, emotions in entries.items()
            for name in sorted([*EMOTIONS, "negative", "positive"])
        ]
        path.write_text("\n" + "\n".join(rows) + "\n", encoding="utf-8")
        return path

    return write_file


@pytest.fixture(scope="session")
def lexicon_file(tmp_path_factory, write_lexicon):
    entries = {"awful": ["anger", "disgust"], "lovely": ["joy"], "zugzwang": ["fear"], "the": []}
    return write_lexicon(tmp_path_factory.mktemp("lexicons") / "emolex.txt", entries)


@pytest.fixture(scope="session")
def parquet_directory(tmp_path_factory):
    """30,000 distinct texts in five Parquet files. Every thousandth text is null."""
    rows = enumerate(simulate_texts(100)[0] * 300)
    texts = pl.DataFrame({"text": [f"{text} {row}" if row % 1000 else None for row, text in rows]})
    directory = tmp_path_factory.mktemp("parts")
    for index, part in enumerate(texts.with_row_index("row").iter_slices(7000)):
        part.write_parquet(directory / f"part-{index}.parquet")
    (directory / "_SUCCESS").touch()
    return directory


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("there is no chromium on the PATH")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    # No name resolves, so nothing can leave this machine.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=flags, chromium_sandbox=not is_root
        )


@pytest.fixture
def open_page(browser):
    """Open a page, and fail afterwards on any console error, dialog or outside request.

    Console errors that start with `expected_error` are allowed.
    """

    @contextmanager
    def open_url(url, width=1200, expected_error=None):
        page, errors = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda r: r.url.startswith((url, "data:")) or errors.append(r.url))
        page.goto(url)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.close()
        assert [
            e for e in errors if not (expected_error and str(e).startswith(expected_error))
        ] == []

    return open_url
