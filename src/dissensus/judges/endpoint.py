"""A client for one OpenAI-compatible chat endpoint, which adapts to the parameters it accepts."""

import os
import re
import threading
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from dissensus.core.errors import DissensusError, InputError, import_extra
from dissensus.core.text_table import escape_unprintable

KEY_VARIABLE = "DISSENSUS_LLM_API_KEY"
_MAX_RETRIES = 6
_TIMEOUT_SECONDS = 300
_AZURE_TOP_LOGPROBS = 5
# The client library adds headers from the environment and about the machine. Only these are sent.
_SENT_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length")
# A 400 response that is about one item, and the reason under which the item is counted.
_ITEM_ERRORS = {
    "refused": "content_filter|content_policy",
    "too long": "context.(length|size|window)|too long",
}


class EndpointError(DissensusError):
    """A chat endpoint that can't be reached, or that rejects the requests."""


class ItemRejectedError(Exception):
    """The endpoint rejects one item's text. The argument is a key of `_ITEM_ERRORS`."""


@dataclass(frozen=True)
class Dialect:
    """The request parameters that the server has not rejected so far.

    Attributes:
        token_limit_name: `max_tokens` comes first, since Ollama ignores the other name silently.
        top_logprobs: The number of alternatives per token to request, or 0 for no logprobs.
        max_choices: The maximum `n`.
    """

    token_limit_name: str = "max_tokens"
    top_logprobs: int = 20
    max_choices: int = 16
    accepts_temperature: bool = True
    accepts_schema: bool = True

    def adapt_to_error(self, message: str, choice_count: int) -> Dialect:
        """Return a dialect without the parameter that `message` names, or else an equal one."""
        if "max_tokens" in message and "max_completion_tokens" in message:
            return replace(self, token_limit_name="max_completion_tokens")
        if "logprobs" in message:
            is_above_limit = self.top_logprobs > _AZURE_TOP_LOGPROBS
            return replace(self, top_logprobs=_AZURE_TOP_LOGPROBS if is_above_limit else 0)
        if re.search("temperature|top_p", message):
            return replace(self, accepts_temperature=False)
        if re.search("response_format|json_schema", message):
            return replace(self, accepts_schema=False)
        if choice_count > 1:  # Servers word this rejection in many ways.
            return replace(self, max_choices=choice_count // 2)
        return self


def parse_base_url(url: str) -> str:
    """Validate `url`, and remove a trailing `/chat/completions` or slash.

    Example:
        >>> parse_base_url("http://127.0.0.1:8080/v1/chat/completions")
        'http://127.0.0.1:8080/v1'
    """
    try:
        parts = urlsplit(url or "")
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or "@" in parts.netloc or re.search(r"[?#\s]", url):
        raise InputError(
            "--url must be an http or https address without a password or a query, such as "
            f"http://127.0.0.1:8080/v1. There is no default.\nPut any key in {KEY_VARIABLE}."
        )
    return url.rstrip("/").removesuffix("/chat/completions")


def get_api_key(base_url: str) -> str:
    """Return the key for `base_url`, or "". `OPENAI_API_KEY` is only for OpenAI's own address."""
    is_openai = urlsplit(base_url)[:2] == ("https", "api.openai.com")
    key = os.environ.get(KEY_VARIABLE) or (os.environ.get("OPENAI_API_KEY") if is_openai else "")
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("The API key in the environment has a character that no header can hold.")
    return key


class ChatEndpoint:
    """Sends chat requests to `base_url` and to no other address. Threads can share it.

    Attributes:
        dialect: The parameters of the next request.
        usage: The totals of `requests`, `prompt_tokens` and `completion_tokens` so far.
    """

    def __init__(self, base_url: str, llm: str, max_tokens: int) -> None:
        self._openai = import_extra("openai", extra="llm", purpose="annotate")
        self._base_url, self._llm, self._max_tokens = parse_base_url(base_url), llm, max_tokens
        self._key, self._lock = get_api_key(self._base_url), threading.Lock()
        self.dialect, self.usage = Dialect(), Counter[str]()
        http_client = self._openai.DefaultHttpxClient(
            follow_redirects=False,
            # A proxy from the environment could read plain HTTP, but only tunnels HTTPS.
            trust_env=urlsplit(self._base_url).scheme == "https",
            event_hooks={"request": [self._set_headers], "response": [_forbid_quota_retry]},
        )
        self._client = self._openai.OpenAI(
            base_url=self._base_url,
            api_key="replaced-in-set-headers",
            max_retries=_MAX_RETRIES,
            timeout=_TIMEOUT_SECONDS,
            http_client=http_client,
        )

    def close(self) -> None:
        self._client.close()

    def _set_headers(self, request: Any) -> None:
        for name in set(request.headers) - set(_SENT_HEADERS):
            del request.headers[name]
        request.headers["User-Agent"] = "dissensus"
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def disable_logprobs(self) -> None:
        with self._lock:
            self.dialect = replace(self.dialect, top_logprobs=0)

    def request_choices(
        self, messages: list[dict[str, str]], schema: dict[str, Any], count: int, use_logprobs: bool
    ) -> list[dict[str, Any]]:
        """Sample from 1 to `count` choices at temperature 1, as JSON values.

        Raises:
            ItemRejectedError: If the server rejects this text.
            EndpointError: If the request fails for another reason, after any retries.
        """
        while True:
            dialect = self.dialect
            choice_count = min(count, dialect.max_choices)
            parameters: dict[str, Any] = {dialect.token_limit_name: self._max_tokens}
            if choice_count > 1:
                parameters["n"] = choice_count
            if use_logprobs and dialect.top_logprobs:
                parameters |= {"logprobs": True, "top_logprobs": dialect.top_logprobs}
            if dialect.accepts_temperature:
                parameters |= {"temperature": 1, "top_p": 1}
            if dialect.accepts_schema:
                parameters["response_format"] = {"type": "json_schema", "json_schema": schema}
            try:
                return self._send_request({"model": self._llm, "messages": messages, **parameters})
            except (self._openai.BadRequestError, self._openai.UnprocessableEntityError) as error:
                message = str(error).lower()
                for reason, pattern in _ITEM_ERRORS.items():
                    if re.search(pattern, message):
                        raise ItemRejectedError(reason) from None
                if (adapted := dialect.adapt_to_error(message, choice_count)) == dialect:
                    raise self._build_error(error) from None
                with self._lock:
                    self.dialect = adapted if self.dialect is dialect else self.dialect
            except self._openai.APIError as error:
                raise self._build_error(error) from None

    def _send_request(self, body: dict[str, Any]) -> list[dict[str, Any]]:
        try:
            # Untyped, since servers differ from the library's types in many small ways.
            content = self._client.post("/chat/completions", body=body, cast_to=object)
            choices = [
                {**choice, "message": {**choice["message"]}} for choice in content["choices"]
            ]
        except ValueError, LookupError, TypeError:
            choices = []
        if not choices:
            raise self._build_error("The response is not a chat completion.")
        usage = content.get("usage") or {}
        with self._lock:
            self.usage["requests"] += 1
            self.usage.update(
                {k: usage.get(k) or 0 for k in ("prompt_tokens", "completion_tokens")}
            )
        return choices

    def _build_error(self, error: object) -> EndpointError:
        detail = str(error).replace(self._key, "<key>") if self._key else str(error)
        advice = {
            401: f"Set {KEY_VARIABLE} to this server's key.",
            404: "Check --llm, and that --url ends as the server expects, usually in /v1.",
        }.get(
            getattr(error, "status_code", 0), "Answers so far are cached: run it again to resume."
        )
        return EndpointError(f"{self._base_url}: {escape_unprintable(detail[:500])}\n{advice}")


def _forbid_quota_retry(response: Any) -> None:
    """Mark an exhausted quota as final. The client library would retry it like any other 429."""
    if response.status_code == 429 and b"insufficient_quota" in response.read():
        response.headers["x-should-retry"] = "false"
