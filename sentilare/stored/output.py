"""Owns every output folder, and deletes or replaces only what its list says that we wrote.

    with claim(out, ["report.html", "vectors.sqlite", "results/"], inputs=paths) as folder:
        folder.write("report.html", page)  # Bytes, an open file, or a path to copy.
        with folder.staging() as stage:  # Whatever is made in `stage` is then moved in.
            draw(stage / "chart.png")
        database = folder.in_place("vectors.sqlite")  # For a file that is changed where it lies.
        corpus = folder.subfolder("work/corpus-1234abcd")  # The --out of another command.
        folder.remove("work", keep=["work/corpus-1234abcd"])

A user's file in the way of a name is refused. A file of ours that the user has edited or replaced
is theirs: `remove` leaves it, and a write first renames it, as to `themes-edited-1.json`.
`check_free` makes the same refusals as `claim`, and neither locks nor writes.
"""

import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from io import BytesIO
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO

from msgspec.structs import replace
from pyarrow import fs

from sentilare.errors import SentilareError
from sentilare.files import staged, temporary_name
from sentilare.stored.listing import LIST, LOCK, Listed, Listing, Place, is_inside
from sentilare.stored.lock import Lease, file_lock
from sentilare.stored.migrations.folders import adopt

logger = logging.getLogger(__name__)

Location = str | Path
_SCRATCH = re.compile(r"(.+/)?\.tmp-[^/]+")
_HELD: ContextVar[Mapping[str, "OwnedFolder"] | None] = ContextVar("held", default=None)


@contextmanager
def claim(
    location: Location, names: Iterable[str] = (), *, inputs: Iterable[Location] = ()
) -> Iterator["OwnedFolder"]:
    """Lock a folder, and refuse it if a user's file or an input is in the way of one of `names`.

    A name that ends in a slash is a subfolder. A claim may be repeated within itself.
    """
    names, held = list(names), _HELD.get() or {}
    folder = held.get(identity(location)) or OwnedFolder(location)
    folder.check(names, inputs)  # Before the lock, so that a refusal leaves nothing behind.
    if folder in held.values():
        yield folder
        return
    with folder.locked():
        _HELD.set({**held, identity(location): folder})
        try:
            yield folder
        finally:
            _HELD.set(held)


def check_free(
    location: Location, names: Iterable[str], *, inputs: Iterable[Location] = ()
) -> None:
    """Refuse a folder as `claim` would, for a command that claims it only after slow work."""
    OwnedFolder(location).check(names, inputs)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, which then appears whole as `path`. That must be new or empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise SentilareError(f"{path} is not an empty folder. Give --out a new one.")
    with staged(path.resolve()) as new, claim(new) as folder, folder.staging() as stage:
        yield stage


def read_listing(place: Place) -> Listing:
    """Read a folder's list. An earlier release's folder has none, and is known by its content."""
    listing = Listing(place)
    if not listing.is_stored:
        listing.merge(adopt(place))
    return listing


def identity(location: Location) -> str:
    """Return the same string for every way to spell a path or URI."""
    if "://" in str(location):
        return str(location).rstrip("/")
    return os.path.normcase(os.path.realpath(os.path.expanduser(location)))  # noqa: PTH111


class OwnedFolder(Place):
    """An output folder. Its methods that change anything need `locked`, as `claim` gives it."""

    def __init__(self, location: Location) -> None:
        super().__init__(str(location))
        self._inputs: set[str] = set()
        self._open: set[str] = set()
        self._lease: Lease | None = None
        self._scratch_name = temporary_name("staging")

    @cached_property
    def _listing(self) -> Listing:
        with self._explained(LIST, "read"):
            return read_listing(self)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out of the folder, and clear away what a killed one left."""
        with ExitStack() as stack:
            with self._explained(""):
                if self.is_local:
                    Path(self.path).mkdir(parents=True, exist_ok=True)
                    stack.enter_context(file_lock(self))
                else:
                    self._lease = Lease(self)
                    stack.enter_context(self._lease.held())
                vars(self).pop("_listing", None)  # Another run may have ended since it was read.
                self._tidy()
            try:
                yield
            finally:
                # The list on the disk is already right. This only makes it short.
                with suppress(OSError, SentilareError):
                    self.confirm_lock()
                    self._tidy()

    def check(self, names: Iterable[str], inputs: Iterable[Location] = ()) -> None:
        """Refuse names that a user's file or an input is in the way of."""
        self._inputs.update(map(identity, inputs))
        with self._explained("", "read"):
            if self.is_local and self.filesystem.get_file_info(self.path).is_file:
                raise SentilareError(f"{self.location} is a file. Give --out a folder.")
            for name in names:
                self._check(name)

    def listed(self, under: str = "") -> list[str]:
        """Return the names of our files and subfolders that are `under` or lie in it."""
        entries = self._listing.entries.values()
        ours = (entry.name for entry in entries if entry.kind in ("file", "subfolder"))
        return sorted(name for name in ours if not under or f"{name}/".startswith(f"{under}/"))

    def owns(self, name: str) -> bool:
        """Say whether a file is there, and is as we wrote it."""
        if not self._is_listed_file(name):
            return False
        digests = self._listing.entries[name].digests
        return digests is None or self.digest(name) in digests

    def write(
        self,
        name: str,
        content: bytes | IO[bytes] | Path,
        *,
        editable: bool = True,
        durable: bool = False,
    ) -> None:
        """Write a file whole. Unless it is `editable`, a later change to it counts as damage."""
        with self._explained(name), self._scratch() as scratch, ExitStack() as stack:
            if isinstance(content, Path):
                content = stack.enter_context(content.open("rb"))
            source = BytesIO(content) if isinstance(content, bytes) else content
            with (scratch / "file").open("wb") as file:
                shutil.copyfileobj(source, file)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            self._move_in({name: scratch / "file"}, editable=editable)

    @contextmanager
    def staging(self, *, last: str = "") -> Iterator[Path]:
        """Yield an empty local folder. On success its files move in, and `last` after the rest."""
        with self._scratch() as stage:
            yield stage
            files = _files_in(stage)
            if last in files:  # A header that marks the others as complete.
                files[last] = files.pop(last)
                self.check(files)
                self.remove(last)
            self._move_in(files)

    @contextmanager
    def whole_folder(self, name: str) -> Iterator[Path]:
        """Yield an empty folder, which on success becomes a local subfolder in a single step.

        Its files are not for editing: a later change to one counts as damage.
        """
        with self._scratch() as scratch:
            (stage := scratch / PurePosixPath(name).name).mkdir()
            yield stage
            files = {f"{name}/{inner}": path for inner, path in _files_in(stage).items()}
            if self.exists(name):  # A user's file has kept an earlier one there.
                self._move_in(files, editable=False)
                return
            self.check(files)
            self._record(*map(Listed, files))
            self._put(name, stage, whole=True)

    def _move_in(self, files: Mapping[str, Path], *, editable: bool = True) -> None:
        """List local files under new names, and then move them there, in order."""
        self.check(files)
        entries = [
            replace(Place(str(path.parent)).describe(path.name), name=name)
            if editable
            else Listed(name)
            for name, path in files.items()
        ]
        with self._explained(", ".join(list(files)[:1])):
            for name in files:
                self._set_aside_if_edited(name)
            self._record(*entries)
        for entry, (name, path) in zip(entries, files.items(), strict=True):
            with self._explained(name):
                self._put(name, path, whole=editable)
            self._listing.entries[name] = entry

    def in_place(self, name: str) -> Path:
        """Return the local path of a file that the caller makes or changes, until the lock ends."""
        self._check(name)
        with self._explained(name):
            self._set_aside_if_edited(name)
            self._record(Listed(name))
            self._open.add(name)
            Path(self.path, name).parent.mkdir(parents=True, exist_ok=True)
        return Path(self.path, name)

    def subfolder(self, name: str) -> Path:
        """List a local folder that will be claimed in its own right, so `remove` can enter it."""
        self._check(f"{name}/")
        with self._explained(name):
            self._record(Listed(name, "subfolder"))
        return Path(self.location, name)

    def remove(self, under: str = "", *, keep: Iterable[str] = ()) -> None:
        """Delete what is ours of a file, a subfolder or the whole folder, but for `keep`.

        Inputs stay, and so do a user's files, with the folders that they lie in.
        """
        entries, kept = self._listing.entries, set(keep)
        is_file = under in entries and entries[under].kind == "file"
        for name in [under] if is_file else self.listed(under):
            if kept & {name, *_parents(name)} or self._link_in(name) or self._is_input(name):
                continue
            with self._explained(name, "delete"):
                if entries[name].kind == "subfolder":
                    discard(f"{self.location}/{name}", inputs=self._inputs)
                elif self.owns(name):
                    self.delete(name)
                elif self.exists(name):
                    continue
            del entries[name]
            for parent in _parents(name) if self.is_local else ():
                with suppress(OSError):
                    Path(self.path, parent).rmdir()

    def confirm_lock(self) -> None:
        """Stop a run that has lost its lock in S3, before it does what cannot be undone."""
        if self._lease:
            with self._explained(LOCK):
                self._lease.renew()

    def _check(self, name: str) -> None:
        path, is_file = name.removesuffix("/"), not name.endswith("/")
        if not is_inside(path):
            raise SentilareError(f"{name!r} is not a name within {self.location}.")
        if is_file and self._is_input(name):
            raise SentilareError(
                f"{self.location}/{name} is an input, and the output would replace it. "
                "Choose another --out."
            )
        # With its last slash, a subfolder counts among its own parents.
        blocked = [
            parent
            for parent in _parents(name)
            if self.is_link(parent) or (self.is_local and self.info(parent).is_file)
        ]
        if not blocked and is_file and self.exists(name) and not self._is_listed_file(name):
            blocked = [name]
        if blocked:
            raise SentilareError(
                f"{self.location}/{blocked[-1]} is in the way, and sentilare did not write it. "
                "Move it, or choose another --out."
            )

    def _is_listed_file(self, name: str) -> bool:
        entry = self._listing.entries.get(name)
        if not entry or entry.kind != "file":
            return False
        return not self._link_in(name) and self.info(name).is_file

    def _is_input(self, name: str) -> bool:
        return bool(self._inputs) and identity(f"{self.location}/{name}") in self._inputs

    def _link_in(self, name: str) -> bool:
        return any(map(self.is_link, (name, *_parents(name))))

    def _set_aside_if_edited(self, name: str) -> None:
        if name not in self._listing.entries or self.owns(name) or not self.exists(name):
            return
        path = PurePosixPath(name)
        choices = (str(path.with_stem(f"{path.stem}-edited-{number}")) for number in count(1))
        aside = next(choice for choice in choices if not self.exists(choice))
        self._record(Listed(aside, "edited", opening=self._listing.entries[name].opening))
        self.filesystem.move(f"{self.path}/{name}", f"{self.path}/{aside}")
        logger.warning("%s was edited, so it is kept as %s/%s.", name, self.location, aside)

    def _record(self, *entries: Listed) -> None:
        if self._lease:
            self._lease.raise_if_lost()
        self._listing.add(*entries)

    def _put(self, name: str, source: Path, *, whole: bool) -> None:
        if self.is_local:
            Path(self.path, name).parent.mkdir(parents=True, exist_ok=True)
            source.replace(Path(self.path, name))
            return
        # An interrupted upload is still completed, with whatever it had.
        first = temporary_name("upload") if whole else name
        if whole:
            self._record(Listed(first, "scratch"))
        with self.create(first) as target, source.open("rb") as file:
            shutil.copyfileobj(file, target)
        if whole:
            self.filesystem.move(f"{self.path}/{first}", f"{self.path}/{name}")

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """Make a folder whose files can be renamed into place. After a kill, `_tidy` clears it."""
        parent = None
        with self._explained(""):
            if self.is_local:
                if self._scratch_name not in self._listing.entries:
                    self._record(Listed(self._scratch_name, "scratch"))
                (parent := Path(self.path, self._scratch_name)).mkdir(exist_ok=True)
            scratch = tempfile.TemporaryDirectory(dir=parent)
        with scratch as path:
            yield Path(path)

    def _tidy(self) -> None:
        """Delete scratch files, and rewrite the list with only the names that still exist."""
        entries = self._listing.entries
        for entry in list(entries.values()):
            name = entry.name
            if entry.kind == "scratch" and _SCRATCH.fullmatch(name) and not self._link_in(name):
                if self.info(name).type == fs.FileType.Directory:
                    self.filesystem.delete_dir(f"{self.path}/{name}")
                self.delete(name)
            elif name in self._open and self.owns(name):
                entries[name] = self.describe(name)
        self._open.clear()
        parents = {name.rpartition("/")[0] for name in entries}
        present = {name for parent in parents for name in self.names(parent)}
        for name in entries.keys() - present:
            del entries[name]
        if entries or self._listing.is_stored:
            self._listing.save()
        if not entries and self._listing.is_stored:
            self.delete(LIST)
            self._listing.is_stored = False

    @contextmanager
    def _explained(self, name: str, verb: str = "write") -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SentilareError(
                f"Cannot {verb} {self.location}/{name}: {error.strerror or error}. "
                "Put that right and run the command again: finished work is kept."
            ) from error


def discard(location: Location, *, inputs: Iterable[Location] = ()) -> None:
    """Delete all that we wrote in a local folder, and the folder too if nothing else is left."""
    path = Path(location)
    if path.is_dir() and not path.is_symlink():
        with claim(path, inputs=inputs) as folder:
            folder.remove()
        with suppress(OSError):
            path.rmdir()


def _files_in(stage: Path) -> dict[str, Path]:
    """Map relative names to files. A stage that was itself claimed has a list, which is dropped."""
    paths = (path for path in sorted(stage.rglob("*")) if path.is_file() and path != stage / LIST)
    return {path.relative_to(stage).as_posix(): path for path in paths}


def _parents(name: str) -> list[str]:
    return [name[:at] for at in range(len(name) - 1, 0, -1) if name[at] == "/"]
