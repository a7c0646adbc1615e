"""Errors in OpenAI's shape."""

from __future__ import annotations

from typing import Any

HUNG_UP = 499  # nginx's status for it.
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ApiError(Exception):
    """A refusal or a failure, with its HTTP status. `param` is the field that is at fault."""

    def __init__(self, status: int, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.param = param

    def body(self) -> dict[str, Any]:
        usual = "server_error" if self.status >= 500 else "invalid_request_error"
        kind = _TYPES.get(self.status, usual)
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": None}}


def require(condition: object, field: str, fault: str) -> None:
    """Raise a 400 that names a field, unless the condition holds."""
    if not condition:
        raise ApiError(400, f"{field}: {fault}", field)
