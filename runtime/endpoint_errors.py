"""Puts an endpoint's failures into words, and chooses what the log and a caller see of them."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import aiohttp

from .redaction import without_echo

MAX_QUOTE_CHARS, _READ_CHARS = 300, 2000


class RefusalError(Exception):
    """The endpoint answered, but not with what was asked for. Its `text` may say why."""

    def __init__(self, what: str, status: int, text: str, retry_after: str = "") -> None:
        super().__init__(what)
        self.status, self.text = status, text
        self.request: object = None
        """What was sent. Until that is known, the text may hold anything, and is not quoted."""
        self.retry_after_s = _seconds(retry_after)


def describe(error: Exception, timeout_s: float) -> str:
    """Say what a failed request means, as the rest of a sentence about the endpoint."""
    match error:
        case RefusalError():
            return str(error)
        case aiohttp.ClientHttpProxyError(status=status):
            return f"can't be reached: the proxy answered with HTTP {status}."
        case aiohttp.ClientProxyConnectionError():
            return "can't be reached, because the proxy can't. Check HTTPS_PROXY and HTTP_PROXY."
        case aiohttp.ClientConnectorDNSError():
            return "can't be reached: the DNS lookup failed. Check the host's name."
        case aiohttp.ClientConnectorCertificateError():
            return "has a certificate that is not valid here. SSL_CERT_FILE can name its issuer."
        case aiohttp.ClientSSLError():
            return "can't be reached: the TLS handshake failed. Is its URL really https?"
        case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
            return "can't be reached. Is it running?"
        case TimeoutError():
            return f"sent no text for {timeout_s:g} s."
        case _:
            return f"broke off ({type(error).__name__})."


def quote(body: str, request: object) -> str:
    """Return the message in an endpoint's reply, in quotation marks, without the request's words.

    A web page has none.
    """
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        error = json.loads(body)["error"]
        body = str(error["message"] if isinstance(error, dict) else error)
    if body.lstrip().startswith("<"):
        return ""
    body = body if len(body) < _READ_CHARS else f"{body[:_READ_CHARS]}…"
    text = "".join(c if c.isprintable() else " " for c in without_echo(body, request))
    return f"“{' '.join(text.split())[:MAX_QUOTE_CHARS]}”" if text.strip() else ""


def for_caller(message: str) -> str:
    """Remove an endpoint's address and its own words, which are the operator's business."""
    message = re.sub(r":? “.*”", lambda found: "." * found[0].startswith(":"), message)
    return re.sub(r"(?: at)? https?://\S+", "", message)


def _seconds(retry_after: str) -> float:
    """Read a Retry-After header, which holds seconds or a date."""
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
