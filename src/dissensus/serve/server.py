"""Running the server: on loopback unless there is an API key, with a bounded shutdown."""

import asyncio
import socket

import uvicorn

from dissensus.core.errors import InputError
from dissensus.core.progress import disable_progress_bars, log_info
from dissensus.models import Model
from dissensus.serve.access import is_loopback
from dissensus.serve.app import Limits, create_app
from dissensus.serve.batching import Batcher

MIN_KEY_LENGTH = 16
_SHUTDOWN_GRACE_SECONDS = 3
_POLL_SECONDS = 0.1


class _Server(uvicorn.Server):
    """At shutdown, finishes every prediction but disconnects clients that stall a transfer."""

    def __init__(self, config: uvicorn.Config, batcher: Batcher) -> None:
        super().__init__(config)
        self._batcher = batcher

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        task = asyncio.create_task(self._abort_stalled_connections())
        try:
            await super().shutdown(sockets)
        finally:
            task.cancel()

    async def _abort_stalled_connections(self) -> None:
        idle_seconds = 0.0
        while idle_seconds < _SHUTDOWN_GRACE_SECONDS:
            await asyncio.sleep(_POLL_SECONDS)
            idle_seconds = 0 if self._batcher.pending_count else idle_seconds + _POLL_SECONDS
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def _validate_api_key(host: str, api_key: str | None) -> None:
    advice = f"Set DISSENSUS_API_KEY to a secret of {MIN_KEY_LENGTH} or more ASCII characters."
    if not api_key and not is_loopback(host):
        raise InputError(f"Anyone who reaches {host!r} could use the model.\n{advice}")
    if api_key and (
        len(api_key) < MIN_KEY_LENGTH or not all("!" <= char <= "~" for char in api_key)
    ):
        raise InputError(f"The API key is too short, or can't be sent in a header.\n{advice}")


def run(
    model: Model,
    host: str = "127.0.0.1",
    port: int = 8000,
    api_key: str | None = None,
    limits: Limits | None = None,
) -> None:
    """Serve until SIGINT or SIGTERM, and then finish the requests in flight.

    Args:
        model: The model to serve.
        host: The address to listen on. Any but a loopback address requires `api_key`.
        port: The TCP port, or 0 for any free one.
        api_key: The key that callers must send.
        limits: By default, `Limits()`.
    """
    _validate_api_key(host, api_key)
    app = create_app(model, api_key, limits)
    with disable_progress_bars():
        model.predict_proba([["Loading the networks."] * len(model.fields)])
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Can't listen on {host}, port {port}: {error.strerror}.\nChoose another with --port."
        ) from error
    # Connections inherit this. Without it, each response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url_host = f"[{host}]" if ":" in host else host
    log_info(f"Serving on http://{url_host}:{listener.getsockname()[1]} until Ctrl-C")
    # No access log, because a caller may put a text in a URL.
    config = uvicorn.Config(app, access_log=False, log_level="warning", server_header=False)
    _Server(config, app.state.batcher).run([listener])
