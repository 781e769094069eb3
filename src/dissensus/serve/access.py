"""Access control: an API key, or without one, a loopback `Host` header."""

import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

# These reveal nothing about the model, and health probes and browsers send no key.
_PUBLIC_PATHS = ("/", "/health", "/openapi.json")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


class AccessMiddleware:
    """Rejects an unauthorized request before its body is read."""

    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self._app, self._key = app, api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # `root_path` is the prefix at which another application mounts this one.
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        is_protected = scope["type"] == "http" and path not in _PUBLIC_PATHS
        rejection = self._build_rejection(Headers(scope=scope)) if is_protected else None
        await (rejection or self._app)(scope, receive, send)

    def _build_rejection(self, headers: Headers) -> Response | None:
        if self._key:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            provided_key = (
                token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
            )
            if secrets.compare_digest(provided_key.encode(), self._key.encode()):
                return None
            detail = "Send the API key as `Authorization: Bearer KEY`."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        # Checking `Host` blocks DNS rebinding, and remote callers behind a reverse proxy.
        with suppress(ValueError):
            if is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or ""):
                return None
        detail = "Without an API key, this server answers only as localhost. Set DISSENSUS_API_KEY."
        return JSONResponse({"detail": detail}, 403)
