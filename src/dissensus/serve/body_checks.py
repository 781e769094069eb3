"""Bounds on the time to receive a request body and on the cost of parsing it."""

import asyncio
import re
from itertools import islice

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

UPLOAD_TIMEOUT_SECONDS = 60
# A string, a comma or an opening bracket. Each JSON value after the first needs at least one. The
# closing quote is optional, so that the scan is linear on an unterminated string.
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[,\[{]', re.DOTALL)


def has_too_many_tokens(body: bytes, max_tokens: int) -> bool:
    """Return whether JSON `body` has over `max_tokens` strings, commas and opening brackets.

    Example:
        >>> has_too_many_tokens(b'["a, b, c"]', 2), has_too_many_tokens(b"[1, 2, 3]", 2)
        (False, True)
    """
    return any(islice(_JSON_TOKEN.finditer(body), max_tokens, None))


class BodyCheckMiddleware:
    """Rejects a slow upload (408), and JSON with more values than any valid request (422).

    Parsing and validating allocate objects for each value, so a limit on bytes alone is not enough.
    """

    def __init__(self, app: ASGIApp, max_tokens: int, advice: str) -> None:
        self._app, self._max_tokens, self._advice = app, max_tokens, advice

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        try:
            async with asyncio.timeout(UPLOAD_TIMEOUT_SECONDS):
                body = await Request(scope, receive).body()
        except ClientDisconnect:
            return None
        except TimeoutError:
            detail = f"The body did not arrive within {UPLOAD_TIMEOUT_SECONDS} seconds."
            response = JSONResponse({"detail": detail}, 408, {"Connection": "close"})
            return await response(scope, receive, send)
        if problem := self._find_problem(body):
            return await JSONResponse({"detail": problem}, 422)(scope, receive, send)
        pending: list[Message] = [{"type": "http.request", "body": body}]

        async def replay_body() -> Message:
            return pending.pop() if pending else await receive()

        return await self._app(scope, replay_body, send)

    def _find_problem(self, body: bytes) -> str | None:
        if b"\0" in body:  # UTF-16 or UTF-32, which `json` accepts and `_JSON_TOKEN` would misread.
            return "The body must be JSON in UTF-8."
        if has_too_many_tokens(body, self._max_tokens):
            return f"The body has too many JSON values. {self._advice}"
        return None
