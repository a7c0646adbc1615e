"""Video files. A model's processor samples their frames."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
from PIL import Image

from mlx_rep.inputs.images import finish, reading
from mlx_rep.inputs.sources import Source, as_path, describe

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg"}


@dataclass(frozen=True)
class Video:
    """A file that is known to have a frame that can be decoded."""

    path: Path
    first_frame: Image.Image
    seconds: float


def is_video(source: Source) -> bool:
    path = as_path(source)
    return bool(path and path.suffix.lower() in VIDEO_SUFFIXES)


def load_video(source: Source, name: str | None = None) -> Video:
    with reading(name or describe(source)):
        if not (path := as_path(source)):
            raise ValueError("a video must be a file on this machine")
        path.stat()
        capture = cv2.VideoCapture(str(path.absolute()))
        has_a_frame, frame = capture.read()
        seconds = capture.get(cv2.CAP_PROP_FRAME_COUNT) / (capture.get(cv2.CAP_PROP_FPS) or 1)
        capture.release()
        if not has_a_frame:
            raise ValueError("it is not a video in a known format, or it is damaged")
        first_frame = finish(Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)))
        return Video(path.absolute(), first_frame, seconds)
