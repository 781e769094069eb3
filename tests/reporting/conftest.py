import base64
import gzip
import re
from contextlib import contextmanager

import pytest

import dissensus

_READ_TABLES = """() => Object.fromEntries([...document.querySelectorAll("table")].map((table) => [
  table.id,
  [...table.tBodies[0].rows].map((row) =>
    [...row.cells].map((cell) => cell.textContent.trim().replace(/\\s+/g, " "))),
]))"""


@pytest.fixture
def open_report(open_page, tmp_path):
    """Write a report, and open it from the file once the item browser is ready."""

    @contextmanager
    def open_file(source, width=1200, **options):
        dissensus.report(source, tmp_path / "report.html", **options)
        with open_page((tmp_path / "report.html").as_uri(), width) as page:
            page.wait_for_selector("#results li")
            yield page

    return open_file


@pytest.fixture
def read_tables():
    """Return the text of each cell of each table on a page, by the table's id."""
    return lambda page: page.evaluate(_READ_TABLES)


@pytest.fixture
def render_source(tmp_path):
    """Write a report, and return its HTML with the embedded data decompressed."""

    def render_report(source, **options):
        dissensus.report(source, tmp_path / "report.html", **options)
        return re.sub(
            r'(?<=type="application/gzip">)[^<]*',
            lambda match: gzip.decompress(base64.b64decode(match[0])).decode(),
            (tmp_path / "report.html").read_text(encoding="utf-8"),
        )

    return render_report


@pytest.fixture
def render_text(render_source):
    """Write a report, and return the text that it shows without a script."""

    def render_report(source, **options):
        markup = r"(?s)<(style|script).*?</\1>|<[^>]*>"
        return " ".join(re.sub(markup, " ", render_source(source, **options)).split())

    return render_report
