"""A request's messages, as the engine takes them. Their pictures stay packed while they wait."""

from __future__ import annotations

import io
import re
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from PIL import Image

from mlx_rep.inputs.images import finish, open_image, reading
from mlx_rep.inputs.prompts import Message
from mlx_rep.inputs.videos import Video, load_video
from mlx_rep.server.errors import require
from mlx_rep.server.fields import LONGEST_PROMPT, Body, Part, Turn
from mlx_rep.settings import Settings

MOST_PICTURES = 64  # With videos.
MOST_PIXELS = 200_000_000  # In all the pictures of a request, and in the frames of its videos.
MOST_PIXELS_A_PICTURE = 50_000_000
_USUAL_FPS = 2
# MP4, AVI and Matroska. A decoder would also take a playlist, and open whatever that names.
_VIDEO_START = re.compile(rb"(?s)\x00...ftyp|RIFF....AVI |\x1a\x45\xdf\xa3")


def check_messages(body: Body) -> None:
    """Raise a 400 if the messages are past a limit, or have a picture where models drop it."""
    files = 0
    length = len(body.system or "") + sum(len(repr(tool)) for tool in body.tools)
    for turn in body.messages:
        values = [part.value for part in turn.content or ()]
        count = sum(isinstance(value, bytes) for value in values)
        may_show = turn.role in ("user", "tool")
        require(may_show or not count, "messages", "only a user or a tool can show a picture")
        files += count
        length += sum(len(value) for value in values if isinstance(value, str))
        length += len(repr(turn.tool_calls or "")) + len(turn.reasoning_content or "")
    require(files <= MOST_PICTURES, "messages", f"they may hold {MOST_PICTURES} pictures")
    require(length <= LONGEST_PROMPT, "messages", f"they may have {LONGEST_PROMPT:,} characters")
    has_two = body.system is not None and body.messages[0].role in ("system", "developer")
    require(not has_two, "system", "there is a system message too: keep one")


class Unpacker:
    """Opens one request's pictures, and its videos into `folder`, within one limit of pixels."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        self._settings = settings
        self._folder = folder
        self._pixels_left = MOST_PIXELS
        self._count = 0

    def messages(self, turns: list[Turn]) -> list[Message]:
        messages = [self._message(turn) for turn in turns]
        if self._settings.system is not None and messages[0].role != "system":
            messages.insert(0, Message("system", [self._settings.system]))
        return messages

    def _message(self, turn: Turn) -> Message:
        parts = [self._opened(part) for part in turn.content or () if part.value != ""]
        wanted = {
            "assistant": {"tool_calls", "reasoning_content"},
            "tool": {"tool_call_id", "name"},
        }.get(turn.role, set())
        details: dict[str, Any] = {k: v for k, v in turn.model_dump(include=wanted).items() if v}
        return Message("system" if turn.role == "developer" else turn.role, parts, details)

    def _opened(self, part: Part) -> str | Image.Image | Video:
        if not isinstance(data := part.value, bytes):
            return str(data)
        self._count += 1
        if part.type == "video_url":
            return self._video(data)
        with reading(f"picture {self._count}"):
            limit = min(self._pixels_left, MOST_PIXELS_A_PICTURE)
            image = open_image(io.BytesIO(data), most_pixels=limit)
            self._pixels_left -= image.width * image.height
            return finish(image)

    def _video(self, data: bytes) -> Video:
        name = f"video {self._count}"
        if not _VIDEO_START.match(data):
            raise ValueError(f"cannot read {name}: it is not MP4, MOV, AVI, Matroska or WebM")
        with NamedTemporaryFile(dir=self._folder, delete=False) as file:
            file.write(data)
        video = load_video(file.name, name)
        frames = max(video.seconds * (self._settings.fps or _USUAL_FPS), 4)
        self._pixels_left -= int(frames * video.first_frame.width * video.first_frame.height)
        if self._pixels_left < 0:
            raise ValueError(f"{name} takes a request past {MOST_PIXELS:,} pixels: lower fps")
        return video
