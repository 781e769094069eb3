// Requests to the server, and a message for each way in which they fail.

// Relative to the page, so that a proxy can add a path prefix, with or without a trailing slash.
const BASE_URL = location.origin + location.pathname.replace(/\/?$/, "/");
const UNREACHABLE_MESSAGE = "The server did not answer. Check that it is running, then try again.";

/** Return the API key, or "" if the server requires none. Throw if no server could accept it. */
function readApiKey() {
  if (getElement("key-row").hidden) return "";
  const input = getElement("key");
  const key = input.value.trim();
  if (!key) throw new ControlError("Enter the server's API key.", input);
  if (/[‘’‚“”„]/.test(key)) {
    throw new ControlError(
      "The API key contains curly quotes, which editors often add. Paste it without them.",
      input,
    );
  }
  if (/[^!-~]/.test(key)) {
    throw new ControlError(
      "The API key contains a space or a non-ASCII character, which no key has. Copy it again.",
      input,
    );
  }
  return key;
}

/** Convert a failed response to an error. `detail` is undefined if a proxy sent the response. */
function createResponseError(status, detail) {
  if (status === 401 && detail) {
    const message = getElement("key-row").hidden
      ? "The server now requires an API key."
      : "That is not this server's API key. It is the value of DISSENSUS_API_KEY on the server.";
    getElement("key-row").hidden = false;
    return new ControlError(message, getElement("key"));
  }
  if (status === 413) return new Error("The text is longer than the server accepts.");
  if (status === 503 && detail) return new Error("The server is busy. Try again in a moment.");
  if (detail) return new Error(detail);
  if ([502, 503, 504].includes(status)) return new Error(UNREACHABLE_MESSAGE);
  return new Error(`The reply (HTTP ${status}) was not the expected JSON. Reload the page.`);
}

/** GET `path`, or POST `body` to it, and return the parsed response. */
async function fetchJson(path, signal, body) {
  const key = readApiKey();
  const options = {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: JSON.stringify(body),
    cache: "no-store",
    signal,
  };
  const response = await fetch(BASE_URL + path, options).catch((cause) => {
    throw new Error(UNREACHABLE_MESSAGE, { cause });
  });
  const content = await response.json().catch(() => null);
  signal.throwIfAborted();
  if (response.ok && content) return content;
  throw createResponseError(response.status, content?.detail);
}
