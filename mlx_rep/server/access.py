"""Who may use the server. A web page in the user's browser may not."""

from __future__ import annotations

import hmac
import ipaddress
import socket
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from mlx_rep.server.errors import ApiError


class Access(NamedTuple):
    """The rules for who may call the server.

    `hosts` are more names for this machine, and `origins` the web pages that may call it.
    """

    api_key: str | None = None
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()

    def check_sender(self, headers: Mapping[str, str]) -> None:
        """Raise a 403 for a request that a foreign web page may have made.

        A browser names a foreign page in `Origin`, or in `Host` if its name was rebound.
        """
        origin = headers.get("origin")
        if origin is not None and origin not in self.origins and "*" not in self.origins:
            raise ApiError(
                403, "web pages may not call this server, unless --allow-origin names them"
            )
        if not self._is_this_machine(headers.get("host", "")):
            raise ApiError(403, "the Host header is not a name of this server; see --allow-host")

    def check_key(self, headers: Mapping[str, str]) -> None:
        """Raise a 401 if there is a key, and the request doesn't have it."""
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if "x-api-key" in headers and scheme.lower() != "bearer":  # As Docling's clients send it.
            scheme, given = "bearer", headers["x-api-key"]
        is_right = hmac.compare_digest(given.strip().encode(), (self.api_key or "").encode())
        if self.api_key and not (scheme.lower() == "bearer" and is_right):
            raise ApiError(401, "the API key is missing or wrong")

    def _is_this_machine(self, header: str) -> bool:
        try:
            name = urlsplit(f"//{header}").hostname or ""
            if name not in map(str.lower, ("localhost", socket.gethostname(), *self.hosts)):
                ipaddress.ip_address(name)  # An address can't be rebound.
        except ValueError:
            return False
        return True
