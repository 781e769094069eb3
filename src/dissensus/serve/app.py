"""The routes, their limits and their errors."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Body, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from dissensus import __version__
from dissensus.core.errors import DissensusWarning, InputError
from dissensus.models import Model
from dissensus.models.vote_distribution import MAX_PANEL_SIZE
from dissensus.serve.access import AccessMiddleware
from dissensus.serve.batching import Batcher, QueueFullError
from dissensus.serve.body_checks import UPLOAD_TIMEOUT_SECONDS, BodyCheckMiddleware
from dissensus.serve.page import build_page
from dissensus.serve.request_parsing import parse_request
from dissensus.serve.schemas import ModelDescription, Predictions, PredictRequest
from dissensus.serve.side_inputs import count_side_input_tokens

_MAX_REPORTED_ERRORS = 3


@dataclass(frozen=True)
class Limits:
    """The server's limits.

    Attributes:
        body: The maximum bytes in a request body. Above it, the status is 413.
        batch: The maximum texts in a request (422).
        queue: The maximum texts that are queued or being predicted (503).

    Example:
        >>> Limits(batch=100)
        Limits(body=8388608, batch=100, queue=10000)
    """

    body: int = 8 * 2**20
    batch: int = 1000
    queue: int = 10_000

    def __post_init__(self) -> None:
        if not (self.body > 0 and 0 < self.batch <= self.queue):
            raise InputError(f"Expected body > 0 and 0 < batch <= queue, got {self}.")


def _handle_invalid_request(request: Request, error: Exception) -> Response:
    """Respond with the location of the error, without echoing the input."""
    if isinstance(error, RequestValidationError):
        errors = error.errors()[:_MAX_REPORTED_ERRORS]
        detail = "; ".join(f"{'.'.join(map(str, e['loc'][:3]))}: {e['msg']}" for e in errors)
        if "json" not in request.headers.get("content-type", ""):
            detail = "Send the header Content-Type: application/json."
    else:
        detail = str(error).replace("\n", " ")
    return JSONResponse({"detail": detail[:1000].encode(errors="replace").decode()}, 422)


def _handle_full_queue(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": "Too many texts are waiting."}, 503, {"Retry-After": "1"})


def create_app(model: Model, api_key: str | None = None, limits: Limits | None = None) -> FastAPI:
    """Create the ASGI application.

    Args:
        model: The model to serve.
        api_key: The key that callers must send. Without one, `Host` must be a loopback address.
        limits: By default, `Limits()`.

    Returns:
        A FastAPI application.

    Example:
        >>> list(create_app(model).openapi()["paths"])
        ['/predict', '/health', '/model']
    """
    limits = limits or Limits()
    batcher = Batcher(model, limits.queue)
    description = ModelDescription.from_model(model)
    page_html, page_headers = build_page(requires_key=bool(api_key))
    # Each response counts its own truncated texts, and warnings could log request content.
    warnings.filterwarnings("ignore", category=DissensusWarning)
    # FastAPI's own documentation pages load scripts from outside.
    app = FastAPI(
        title="Dissensus",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    app.state.batcher = batcher
    # A text as an object has a key, a value and a comma for each field. A name has a comma.
    max_tokens = limits.batch * (3 * len(model.fields) + 1) + 2 * MAX_PANEL_SIZE + 30
    max_tokens += (limits.batch + 1) * count_side_input_tokens(model)
    batch_advice = f"Send at most {limits.batch:,} texts."
    app.add_middleware(BodyCheckMiddleware, max_tokens=max_tokens, advice=batch_advice)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limits.body)
    app.add_middleware(AccessMiddleware, api_key=api_key)
    app.add_exception_handler(RequestValidationError, _handle_invalid_request)
    app.add_exception_handler(InputError, _handle_invalid_request)
    app.add_exception_handler(QueueFullError, _handle_full_queue)
    error_responses: dict[int | str, dict[str, Any]] = {
        401: {"description": "The server has an API key: send `Authorization: Bearer KEY`."},
        408: {"description": f"The upload took over {UPLOAD_TIMEOUT_SECONDS} seconds."},
        413: {"description": f"The body has over {limits.body:,} bytes."},
        422: {"description": f"The body is invalid, or has over {limits.batch:,} texts."},
        503: {"description": f"Over {limits.queue:,} texts would be waiting. Try again."},
    }

    @app.post("/predict", response_model=Predictions, responses=error_responses)
    async def predict(
        request: Annotated[PredictRequest, Body(examples=[description.example_request])],
    ) -> Response:
        """How a panel would split on each text, in the order given."""
        if (count := len(request.texts)) > limits.batch:
            raise HTTPException(422, f"Found {count:,} texts. {batch_advice}")
        return JSONResponse(await batcher.predict(*parse_request(request, model)))

    @app.get("/health")
    async def get_health() -> dict[str, Any]:
        return {"status": "ok", "waiting": batcher.pending_count}

    @app.get("/model")
    async def describe_model() -> ModelDescription:
        return description

    @app.get("/", include_in_schema=False)
    async def get_page() -> Response:
        return HTMLResponse(page_html, headers=page_headers)

    return app
