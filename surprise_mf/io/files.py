"""Writing a file without risk to the one that it replaces."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """A file that vanishes if the process is killed, where Linux and the file system offer one."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except OSError:
        return None


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[BinaryIO]:
    """Yields a new file, which takes the place of `path` once it is whole and on disk."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device.")
    draft, unnamed = target.with_name(f".{secrets.token_hex(8)}.tmp"), _open_unnamed(target.parent)
    try:
        with unnamed or draft.open("x+b") as file:
            if target.exists():
                os.chmod(file.fileno() if unnamed else draft, stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:  # src_dir_fd selects the system call that follows the link in /proc
                os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename:
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)
