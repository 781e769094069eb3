"""The page at `/`: the files in `assets/`, assembled into one response.

With its styles and scripts inline, the page loads under any path prefix that a proxy adds, and a
browser can't combine it with a cached script of another release.
"""

import base64
import hashlib
from importlib import resources
from string import Template

_SCRIPT_NAMES = ("dom.js", "client.js", "form.js", "result.js", "main.js")


def _read_asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _format_hash_source(content: str) -> str:
    """Return the Content Security Policy source that allows an inline element with `content`."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def build_page(requires_key: bool) -> tuple[str, dict[str, str]]:
    """Return the page's HTML and its response headers. Neither holds anything of the model."""
    style, script = _read_asset("page.css"), "\n".join(map(_read_asset, _SCRIPT_NAMES))
    html = Template(_read_asset("page.html")).substitute(
        style=style, script=script, requires_key=str(requires_key).lower()
    )
    policy = (
        f"default-src 'none'; script-src {_format_hash_source(script)}; "
        f"style-src {_format_hash_source(style)}; img-src data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return html, {"Content-Security-Policy": policy, "Cache-Control": "no-cache"}
