"""The files that a run passed over, kept in a hidden list beside its results file."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mlx_rep.atomic import replace_file
from mlx_rep.inputs.documents import BUNDLES, natural
from mlx_rep.inputs.videos import VIDEO_SUFFIXES

_RAW = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"}
_SIDECARS = {".txt", ".json", ".xmp", ".md", ".caption"}


class Skipped:
    """Holds each file's reason, and whether it has been accepted."""

    def __init__(self, results: str | os.PathLike[str]) -> None:
        self._results = Path(results).expanduser().resolve()
        self._path = self._results.with_name(f".{self._results.name}.skipped")
        stored = json.loads(self._path.read_text("ascii")) if self._path.exists() else {}
        self.reasons: dict[str, str] = stored.get("reasons", {})
        self._accepted = set(stored.get("accepted", ()))

    def to_review(self) -> dict[str, str]:
        """Return the reasons of the files that haven't been accepted."""
        return {path: why for path, why in self.reasons.items() if path not in self._accepted}

    def update(self, passed_over: Iterable[Path], sources: Sequence[str]) -> None:
        """Note the files that a run passed over, and forget those that are gone.

        Hidden files, and the sidecars of the pictures that were read, are no one's loss.
        """
        owners = {*sources, *(str(Path(source).with_suffix("")) for source in sources)}
        reasons = {path: why for path, why in self.reasons.items() if os.path.lexists(path)}
        for path in (Path(os.path.abspath(path)) for path in passed_over):
            is_a_sidecar = path.suffix.lower() in _SIDECARS and str(path.with_suffix("")) in owners
            is_hidden = path.name.startswith(".") and path.suffix != ".icloud"
            if not (is_a_sidecar or is_hidden or path.resolve() == self._results):
                reasons[str(path)] = _reason(path)
        if reasons != self.reasons:
            self._save(reasons)

    def accept(self, paths: Iterable[str]) -> None:
        """Take these files out of the review."""
        if new := set(paths) & self.reasons.keys():
            self._accepted |= new
            self._save(self.reasons)

    def _save(self, reasons: Mapping[str, str]) -> None:
        self.reasons = {path: reasons[path] for path in sorted(reasons, key=natural)}
        stored = {"reasons": self.reasons, "accepted": sorted(self._accepted)}
        replace_file(self._path, json.dumps(stored).encode())


def _reason(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in _RAW:
        return "it is a camera's raw file: export it as a JPEG first"
    if suffix == ".icloud":
        return "it is only in iCloud: download it first"
    if suffix in VIDEO_SUFFIXES:
        return "it is a video: the run takes none, or it belongs to a picture of the same name"
    if suffix in BUNDLES:
        return "it is a program's own bundle, which is not walked"
    return "its suffix is not that of a picture or a PDF"
