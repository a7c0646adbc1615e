"""An OpenAI-compatible server over the one engine."""

from __future__ import annotations

import ipaddress
import signal
import socket
import threading
from collections.abc import Callable

import uvicorn

from mlx_rep.models.lazy import LazyModel
from mlx_rep.models.model import Model
from mlx_rep.server.access import Access
from mlx_rep.server.app import make_app
from mlx_rep.server.uploads import Uploads
from mlx_rep.server.worker import Worker
from mlx_rep.settings import Settings

__all__ = ["Access", "listen", "serve"]

_SECONDS_TO_END = 3  # For the last replies to reach their clients.


def listen(host: str, port: int) -> socket.socket:
    """Open the server's socket, or raise a ValueError that says why not."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise ValueError(f"cannot listen on {host}, port {port}: {error}") from error


def serve(
    model: Model,
    reader: LazyModel,
    name: str,
    defaults: Settings,
    listening: socket.socket,
    access: Access,
    longest_queue: int,
    log: Callable[[str], None],
) -> None:
    """Answer requests until Ctrl-C or SIGTERM. The model runs here, and HTTP in a thread."""
    worker = Worker(model, defaults, longest_queue)
    app = make_app(worker, Uploads(worker, model, reader), name, defaults, access, log)
    config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=_SECONDS_TO_END)
    server = uvicorn.Server(config)
    http = threading.Thread(target=server.run, args=([listening],), daemon=True)
    host, port = listening.getsockname()[:2]
    if not ipaddress.ip_address(host).is_loopback and not access.api_key:
        log("warning: anyone who can reach this address can use the model; set --api-key")
    if "*" in access.origins and not access.api_key:
        log("warning: any web page that you open can use the model; set --api-key")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        http.start()
        log(f"serving {name} at http://{f'[{host}]' if ':' in host else host}:{port}/v1")
        worker.run()
    except KeyboardInterrupt:
        log("stopping")
    finally:
        signal.signal(signal.SIGTERM, before)
        worker.stop()
        server.should_exit = True
        http.join(2 * _SECONDS_TO_END)
