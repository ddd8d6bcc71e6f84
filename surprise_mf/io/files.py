"""Opens a path or a file object, and writes without risk to the file that is replaced."""

import io
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

Target = str | os.PathLike | BinaryIO


def _is_path(target: Any) -> bool:
    if isinstance(target, str | os.PathLike):
        return True
    if isinstance(target, io.TextIOBase) or not (
        hasattr(target, "read") or hasattr(target, "write")
    ):
        raise TypeError(f"Give a path, or a file that is open in binary mode, not {target!r:.60}.")
    return False


def reading(source: Any) -> BinaryIO:
    """A file to seek in and to close, with a path's content or the rest of a file object's."""
    return Path(source).expanduser().open("rb") if _is_path(source) else io.BytesIO(source.read())


@contextmanager
def writing(target: Any) -> Iterator[BinaryIO]:
    """Yields a file to seek in, whose content goes to a path or a file object once it is whole."""
    if _is_path(target):
        with replacing(target) as file:
            yield file
    else:
        yield (buffer := io.BytesIO())
        buffer.seek(0)
        shutil.copyfileobj(buffer, target)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """A file that vanishes if the process is killed, where Linux and the file system offer one."""
    if not hasattr(os, "O_TMPFILE") or not os.path.isdir("/proc/self/fd"):
        return None
    try:
        return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except OSError:
        return None


def _copy_access(old: os.stat_result, file: int | Path) -> None:
    """Gives a file the old one's group, owner and mode, as far as this process may."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(file, owner, group)
    os.chmod(file, stat.S_IMODE(old.st_mode))


def _sync_folder(folder: Path) -> None:
    """Makes a rename survive a power cut. Windows and some file systems cannot, or need not."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
                _copy_access(target.stat(), file.fileno() if unnamed else draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:  # src_dir_fd selects the system call that follows the link in /proc
                os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        if error.filename:
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        draft.unlink(missing_ok=True)
