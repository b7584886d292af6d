"""Write a file so that a failure leaves the previous one whole."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pymc_forest.arguments import PathLike, expanded
from pymc_forest.errors import InputError


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Raise an error now if a file could not be written later, or is one of the ``inputs``.

    Among those, ``"-"`` is whichever file standard input comes from.
    """
    if any(_is_same(path, source) for source in inputs):
        raise InputError(f"The output {str(path)!r} is also an input. Choose another name.")
    with _draft_of(path):
        pass


def _is_same(path: PathLike, source: PathLike) -> bool:
    try:
        other = os.fstat(0) if source == "-" else expanded(source).stat()
        return os.path.samestat(expanded(path).stat(), other)
    except OSError:  # one of them is not a file
        return False


@contextmanager
def replacing(path: PathLike, *, private: bool = False) -> Iterator[Path]:
    """Yield a file to write, which takes the place of ``path`` only if all goes well.

    It gets the permissions of the file that it replaces, or if ``private`` is for its owner alone.
    """
    with _draft_of(path, private) as (draft, target):
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists() and not private:
            _copy_permissions(target, draft)
        draft.replace(target)


def _copy_permissions(target: Path, draft: Path) -> None:
    """What one group could read must not pass to another."""
    old = target.stat()
    if draft.stat().st_gid != old.st_gid:
        with suppress(PermissionError):
            os.chown(draft, -1, old.st_gid)
    same_group = draft.stat().st_gid == old.st_gid
    draft.chmod(stat.S_IMODE(old.st_mode) & ~(0 if same_group else stat.S_IRWXG))


@contextmanager
def _draft_of(path: PathLike, private: bool = False) -> Iterator[tuple[Path, Path]]:
    target = Path(os.path.realpath(expanded(path)))  # through a link, not over it
    draft = target.parent / f".{target.name[:50]}.{secrets.token_hex(4)}.part"
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            target.stat()  # which, unlike `exists`, refuses a name that is too long
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            reason = "it is read-only" if target.is_file() else "it is a folder or a device"
            raise InputError(f"Cannot write {str(path)!r}: {reason}. Choose another file.")
        if not target.parent.is_dir() or os.fspath(path).endswith(os.sep):
            raise InputError(f"Cannot write {str(path)!r}: its folder does not exist. Create it.")
        draft.touch(0o600 if private or target.exists() else 0o666, exist_ok=False)
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {str(path)!r}: {error.strerror or error}. Any earlier file is unchanged."
        ) from error
