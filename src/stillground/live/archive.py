"""Keep a folder of clips under its size limit, deleting none but our own.

Each clip has a receipt that states its size. Any other file, or an edited clip, is the user's.
"""

from contextlib import suppress
from pathlib import Path

from stillground.files import PARTIALS, remove_partials

_RECEIPTS = ".receipts-1"
_LARGEST_PART = 200 * 10**6


class Archive:
    """One camera's view of a folder that all share. It holds no account, so none can go stale."""

    def __init__(self, root: Path, limit: int, camera: str, cameras: int) -> None:
        self._root, self._limit, self.folder = root, limit, root / camera
        self.part_bytes = min(limit // (4 * cameras), _LARGEST_PART)

    def tidy(self) -> None:
        remove_partials(self.folder)
        self._prune(0)

    def make_room(self) -> None:
        """For a clip that is about to be written."""
        (self.folder / _RECEIPTS).mkdir(parents=True, exist_ok=True)
        self._prune(self.part_bytes)

    def admit(self, clip: Path) -> bool:
        """Take a new clip as our own. Return whether all now fits."""
        (self.folder / _RECEIPTS / f"{clip.stem}.size").write_text(str(clip.stat().st_size))
        return self._prune(0, spared=clip)

    def _prune(self, room: int, spared: Path | None = None) -> bool:
        clips = sorted(filter(None, map(_own_clip, self._root.glob(f"*/{_RECEIPTS}/*.size"))))
        growing = self.part_bytes * len(list(self._root.glob(f"*/{PARTIALS}")))
        total = sum(size for _, size, _, _ in clips)
        for _, size, clip, receipt in clips:
            if total + room + min(growing, self._limit // 4) > self._limit and clip != spared:
                clip.unlink(missing_ok=True)  # Another camera may be pruning too.
                receipt.unlink(missing_ok=True)
                total -= size
        return total <= self._limit


def _own_clip(receipt: Path) -> tuple[int, int, Path, Path] | None:
    clip = receipt.parent.with_name(f"{receipt.stem}.mp4")
    with suppress(OSError):
        if not clip.exists():
            receipt.unlink()
        elif receipt.read_bytes() == b"%d" % (status := clip.lstat()).st_size:
            return status.st_mtime_ns, status.st_size, clip, receipt
    return None
