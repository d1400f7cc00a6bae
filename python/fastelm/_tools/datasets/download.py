"""Fetch a publisher's file, and try again after a failure that may pass."""

import http.client
import time
import urllib.error
import urllib.request

from fastelm._tools.files.source import bounded_chunks

_TIMEOUT_SECONDS = 20
_PAUSES_SECONDS = (0.5, 1.0, 2.0)  # before each further attempt
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}  # the server is busy or briefly broken


def fetch(url: str) -> bytes:
    """The body at `url`. Raises the last attempt's error."""
    if not url.startswith(("https://", "http://")):
        raise ValueError(f"{url} is no web address")
    for pause in _PAUSES_SECONDS:
        try:
            return _fetch_once(url)
        except urllib.error.HTTPError as error:
            error.close()
            if error.code not in _PASSING_STATUSES:
                raise
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(pause)
    return _fetch_once(url)


def _fetch_once(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        body = b"".join(bounded_chunks(response))
        # Reading in pieces ends quietly at a dropped connection, with bytes still owed.
        if response.length:
            raise http.client.IncompleteRead(body, response.length)
        return body
