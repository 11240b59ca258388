"""Sweeplet's optional helper for training code. Copy it anywhere: it needs only Python 3.9.

Outside a cluster the same script runs with its defaults. In a trial, importing this file also
hooks uncaught exceptions and SIGTERM. The manual is docs/reference/trial.md.
"""

from __future__ import annotations

import atexit
import errno
import importlib
import json
import math
import os
import re
import shutil
import signal
import socket
import stat
import sys
import tempfile
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType, TracebackType
from typing import Any, TypeVar, overload

__all__ = [
    "Checkpoint",
    "fidelity",
    "param",
    "repeat",
    "report",
    "restore",
    "save",
    "seed",
    "serve",
    "should_stop",
]

_T = TypeVar("_T")
_Files = dict[str, "int | None"]  # The size of each file, and None for each folder.
_FORMAT = 1
_FOLDER, _FACTS = f"sweeplet-v{_FORMAT}", "checkpoint.json"
_DRIVERS = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}
_SHARDS = "Every rank must call trial.save with the same step, and a barrier that waits for all"
_MESSAGE_BYTES = 4000
_SOCKET = "SWEEPLET_WORKER_SOCKET"
_ANY = "PYTHONUNBUFFERED"
"""Every trial has it, and it is read only with all the others, as by `os.environ.copy`."""
_TERMINATED = 143
_LEADER_SECONDS = 600
_EXCEPTION = re.compile(r'\{"sweeplet":1,"exception":\{.*\n')
_LIBRARY = re.compile(
    r"/(site|dist)-packages/|/lib(64)?/python[\d.]+/|^<frozen|\.p(yx|xi|xd)$"
    r"|/torchinductor_|/\.(?:cache|triton)/"
)


class Checkpoint:
    """What `restore` found: the `step` that was saved, and the `path` of the folder."""

    def __init__(self, *, step: int, path: Path) -> None:
        self.step, self.path = step, path

    def __repr__(self) -> str:
        return f"Checkpoint(step={self.step}, path={self.path!r})"


class StoreError(RuntimeError):
    """An object store cannot be used. The message says why, and what to do."""


class _Process:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # Re-entrant, since a signal handler may report.
        self.latest: dict[str, tuple[int, float | str]] = {}  # The most recent last.
        self.exception: dict[str, Any] | None = None
        self.saved: tuple[int, Callable[[], None]] | None = None  # And how to amend it.
        self.downloads: list[Path] = []
        self.handler: object = object()
        self.checks_for_stop = self.must_stop = False
        self.reads: Counter[str] = Counter()  # Of each variable, in the load or the attempt.
        self.asked: set[str] = set()  # The names given to `param`.
        self.told: set[str] = set()
        self.has_checked_copy = False
        self.worker: socket.socket | None = None


_this = _Process()


@overload
def param(name: str, default: None) -> Any: ...
@overload
def param(name: str, default: _T) -> _T: ...
def param(name: str, default: Any) -> Any:
    """The trial's value, in the type of the default. With a default of None, any value."""
    _this.asked.add(name)
    _this.reads["param"] += 1
    value = json.loads(os.environ.get("SWEEPLET_PARAMS") or "{}").get(name, default)
    if value is default or default is None or type(value) is type(default):
        return value
    if isinstance(default, float) and type(value) in (int, float):
        return float(value)
    if type(default) is int and type(value) is float and value.is_integer():
        return int(value)
    if type(default) is tuple and type(value) is list:
        return tuple(value)
    raise TypeError(
        f"parameter {name} is {value!r}, but its default {default!r} is of type "
        f"{type(default).__name__}. Give a default of the right type, or None to take any"
    )


def seed(default: int = 0) -> int:
    """The trial's seed, below 2**31."""
    return int(os.environ.get("SWEEPLET_SEED") or default)


def repeat(default: int = 0) -> int:
    """Which of its point's `search.repeats` this trial is, from 0. It serves as a fold's index."""
    return int(os.environ.get("SWEEPLET_REPEAT") or default)


def fidelity(default: int) -> int:
    """The step to train up to, counted from the start of the trial and not of this attempt."""
    return int(os.environ.get("SWEEPLET_FIDELITY") or default)


def report(step: int, **metrics: Any) -> None:
    """Report numbers, or tensors that hold one. For any name: `**{"val/loss": loss}`."""
    step = _whole(step)
    if "sweeplet" in metrics:
        raise ValueError("a metric cannot be named sweeplet")
    values = {name: _number(name, value) for name, value in metrics.items()}
    with _this.lock:
        outlived, _this.exception = _this.exception, None  # That of a thread.
        if not _is_reporter():
            if outlived:
                _write_message()
            return
        # Reversed, so that the first names are the last to be dropped from a full message.
        for name in reversed(values):
            _this.latest.pop(name, None)
            _this.latest[name] = step, values[name]
        _write_message(spares_exception=_has_peers() and not outlived)
        print(_line({"step": step, **values}), end="", flush=True)
        if _this.saved and _this.saved[0] == step:
            _this.saved[1]()


def should_stop() -> bool:
    """Whether SIGTERM has come. What the script reports after that is no result.

    SIGTERM ends the process until this is first called. From then on it only sets the flag.
    Each rank has its own answer, so ranks must share theirs before any acts on it.
    """
    _this.checks_for_stop = True
    _listen()
    if _this.must_stop:
        _tell("should_stop is true")
    return _this.must_stop


@contextmanager
def save(step: int, *, barrier: Callable[[], object] | None = None) -> Iterator[Path]:
    """Give an empty folder. If the block ends well, it becomes the checkpoint, all at once.

    With a `barrier` that waits for all ranks, the checkpoint is all their folders, merged.
    """
    step, store = _whole(step), _store()
    if store is None:
        _tell("trial.save keeps nothing, since the Experiment has no checkpoints")
        with tempfile.TemporaryDirectory() as nowhere:
            yield Path(nowhere)
        return
    attempt = store.announce() or max(store.attempts(), default=1)
    store.join(attempt)
    with store.draft(attempt) as folder:
        yield folder
        if barrier:
            _save_shard(store, folder, attempt, step, barrier)
        elif _find_rank()[0] and not any(folder.iterdir()):
            return  # The script has left the writing to rank 0.
        elif _is_follower():
            _require_copy(store, attempt, step, store.measure(folder))
        else:
            store.exit_if_replaced(attempt)
            place, files = store.reserve(folder, attempt), store.measure(folder)
            if _has_peers():
                store.write(f"attempt-{attempt}-rank-0", _describe_shard(step, place, files))
            store.put(folder, place, files)
            store.commit(place, files, attempt, step, keep=_has_peers())


def restore() -> Checkpoint | None:
    """The last whole checkpoint, if any. Its folder lasts until the next `save`."""
    store = _store()
    if store is None:
        return None
    attempt = store.announce()
    # Rank 0 may have saved again by the time that another rank begins.
    is_new = attempt and store.join(attempt)
    found = store.fetch(attempt, 0 if is_new else math.inf)
    if found is None:
        return None
    facts, folder = found
    with _this.lock:
        stored = {each["name"]: (each["step"], each["value"]) for each in facts["metrics"]}
        _this.latest = {**stored, **_this.latest}
        # The result of a trial with nothing left to do. In the log it would pass for progress,
        # and a crash while loading would no longer be blamed on the checkpoint.
        # If no report was made at the saved step, a kill came first, and these are not the last.
        is_final = any(step == facts["step"] for step, _ in stored.values())
        if is_final and _is_reporter() and not _write_message(spares_exception=_has_peers()):
            print(_message(), end="", flush=True)
    return Checkpoint(step=facts["step"], path=folder)


def serve(function: Callable[[], object]) -> None:
    """Call the function: in a worker once for each attempt, and anywhere else just once.

    It may return its first objective, or a dict of metrics. What it reports or prints wins.
    """
    # A copy of the whole environment, which many libraries take, reads every name alike.
    early_reads = [name for name, count in _this.reads.items() if count > _this.reads[_SOCKET]]
    address = os.environ.pop(_SOCKET, None)
    if not address:
        _tell_returned(function())
        return
    if threading.current_thread() is not threading.main_thread():
        raise RuntimeError("trial.serve must be called in the main thread, where signals arrive")
    _listen()
    handler, checks_for_stop = signal.getsignal(signal.SIGTERM), _this.checks_for_stop
    stdout, stderr, directory = sys.stdout, sys.stderr, Path.cwd()
    with socket.socket(socket.AF_UNIX) as _this.worker:
        _this.worker.connect(address)
        if os.environ.pop("SWEEPLET_WORKER_VERSION", None):
            _tell_worker(event="loaded", cwd=str(directory))
            _await_worker()  # It notes which files the load has made.
        while True:
            streams = [s.st_ino for s in map(os.fstat, (1, 2)) if stat.S_ISFIFO(s.st_mode)]
            _tell_worker(event="began", pipes=streams, early_reads=early_reads)
            _this.reads.clear()
            _tell_returned(function())
            reads = list(_this.reads)
            _tell_of_names()
            _flush()
            os.chdir(directory)
            sys.stdout, sys.stderr = stdout, stderr
            if any(getattr(each, "closed", False) for each in (stdout, stderr)):
                return  # The next attempt loads the script afresh.
            # This also discards a signal that is under way, which was meant for this attempt.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            _tell_worker(event="ended", heeds_stop=_this.checks_for_stop, reads=reads)
            variables = _await_worker()
            _this.handler = handler
            signal.signal(signal.SIGTERM, handler)
            if variables is None:
                return
            for name in [name for name in os.environ if name.startswith("SWEEPLET_")]:
                del os.environ[name]
            os.environ.update(variables)
            _remove_downloads()
            _this.latest, _this.exception, _this.saved, _this.told = {}, None, None, set()
            _this.must_stop, _this.checks_for_stop = False, checks_for_stop


def _find_rank() -> tuple[int, int]:
    """This process's rank, and how many there are. A launcher may start several in each pod."""

    def read(name: str, default: int) -> int:
        text = os.environ.get(name, "")
        return int(text) if text.isdecimal() else default

    pod, pods = read("SWEEPLET_RANK", 0), read("SWEEPLET_PODS", 1)
    if size := read("WORLD_SIZE", 0):  # Without it, RANK may well be that of a matrix.
        return read("RANK", pod * size // pods + read("LOCAL_RANK", 0)), size
    return pod, pods


def _has_peers() -> bool:
    return _find_rank()[1] > 1


def _is_follower() -> bool:
    return _has_peers() and _find_rank()[0] > 0


def _is_reporter() -> bool:
    """Whether this is the first process of the pod whose output is read."""
    (rank, size), pods = _find_rank(), int(os.environ.get("SWEEPLET_PODS") or 1)
    return rank == int(os.environ.get("SWEEPLET_METRICS_RANK") or 0) * size // pods


def _tell(note: str) -> None:
    """Tell the operator something about this attempt, once. It knows a note by its first words."""
    if note not in _this.told and os.environ.get("SWEEPLET_TRIAL"):
        _this.told.add(note)
        with suppress(OSError):
            os.write(2, f"\nsweeplet: {note}\n".encode())


def _tell_returned(result: Any) -> None:
    """Pass on the numbers in it. A function may also return a model or a flag, to no purpose."""
    values: dict[str, float | str] = {}
    with suppress(Exception):
        for name, value in result.items() if isinstance(result, Mapping) else [("", result)]:
            with suppress(Exception):
                plain = value.item() if hasattr(value, "item") else value
                if isinstance(name, str) and not isinstance(plain, (bool, str, bytes)):
                    values[name[:64]] = _number(name, plain)
    if values and _is_reporter() and not _this.must_stop:
        _flush()
        # No name stands beside its number, where an older operator would read it as a report.
        columns = [list(values.values())[:500], list(values)[:500]]
        _tell(f"the function returned: {json.dumps(columns)}")


def _tell_of_names() -> None:
    """A name that is no parameter may be a misspelling, if one that is has no use in the script."""
    asked, _this.asked = _this.asked, set()
    if not asked or _this.reads["SWEEPLET_PARAMS"] > _this.reads["param"] + _this.reads[_ANY]:
        return  # The script reads them all by itself.
    given = json.loads(os.environ.get("SWEEPLET_PARAMS") or "{}").keys()
    if (unknown := asked - given) and (unused := given - asked):
        for module in list(sys.modules.values()):
            with suppress(Exception):
                file = vars(module)["__loader__"].path  # A script has lost `__file__` by its exit.
                if file != __file__ and not _LIBRARY.search(file):
                    unused -= set(
                        re.findall(r"""param\(\s*["'](.*?)["']""", Path(file).read_text())
                    )
        if unused:
            names = json.dumps([sorted(unknown)[:64], sorted(unused)])
            _tell(f"parameters asked for, and not asked for: {names}")


def _count_reads() -> None:
    """Count reads of Sweeplet's variables. A worker must know which are read when."""
    encode = os.environ.encodekey

    def count(name: str) -> str:
        key = encode(name)
        if name.startswith("SWEEPLET_") or name == _ANY:
            _this.reads[name] += 1
        return key

    os.environ.encodekey = count


def _tell_worker(**message: object) -> None:
    assert _this.worker
    with suppress(OSError):  # It has hung up, or this is a forked child.
        _this.worker.sendall(json.dumps(message).encode() + b"\n")


def _await_worker() -> dict[str, str] | None:
    assert _this.worker
    with suppress(OSError, ValueError), _this.worker.makefile("rb") as lines:
        return dict(json.loads(lines.readline()))
    return None


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    with suppress(Exception):  # What a library has printed from C.
        importlib.import_module("ctypes").pythonapi.fflush(None)


def _whole(step: int) -> int:
    if not step >= 0 or int(step) != step:
        raise ValueError(f"a step is a whole number from 0 up, not {step!r}")
    return int(step)


def _number(name: str, value: Any) -> float | str:
    try:
        number = float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"metric {name} is not a single number: {error}") from None
    return number if math.isfinite(number) else str(number)  # JSON has no NaN.


def _line(fields: dict[str, Any]) -> str:
    return json.dumps({"sweeplet": 1, **fields}, separators=(",", ":"), ensure_ascii=False) + "\n"


def _message(ending: str = "") -> str:
    """The exception, and the last value of as many metrics as fit, the most recent preferred."""
    if _this.exception and not ending:
        ending = _line({"exception": _this.exception})
    room = _MESSAGE_BYTES - len(ending.encode(errors="replace"))
    steps: dict[int, dict[str, Any]] = {}
    for name, (step, value) in reversed(_this.latest.items()):
        room -= len(json.dumps({name: value})) + (0 if step in steps else 40)
        if room < 0:
            break
        steps.setdefault(step, {"step": step})[name] = value
    # The operator distrusts the first line of a message of some sizes: the kubelet may cut it.
    return "\n" + "".join(map(_line, reversed(steps.values()))) + ending


def _write_message(*, spares_exception: bool = False) -> bool:
    """The processes of a pod share the message, so it may hold the exception of another."""
    path = os.environ.get("SWEEPLET_TERMINATION_LOG")
    if not path and not os.environ.get("SWEEPLET_TRIAL"):
        return False
    try:
        with Path(path or "/dev/termination-log").open("r+b", buffering=0) as file:
            with suppress(OSError):
                os.lockf(file.fileno(), os.F_LOCK, 0)
            old = file.read()
            spared = _EXCEPTION.search(old.decode(errors="replace")) if spares_exception else None
            new = _message(spared[0] if spared else "").encode(errors="replace")
            # The file is a mount, so it cannot be replaced. One write within one page cannot
            # be cut by a kill, and the blanks leave nothing of a longer message behind.
            os.pwrite(file.fileno(), new.ljust(len(old)), 0)
            file.truncate(len(new))
    except OSError:
        return False
    return True


def _store() -> _Volume | _Bucket | None:
    root = os.environ.get("SWEEPLET_CHECKPOINT_DIR")
    if not root:
        return None
    store = _Bucket(root) if "://" in root else _Volume(root)
    for (version,) in store.numbered(r"sweeplet-v(\d+)", folder=""):
        if version > _FORMAT:
            raise RuntimeError(
                f"{root} has checkpoints of format {version}, and this sweeplet.trial knows only "
                f"format {_FORMAT}. Upgrade it, or retry with checkpoint=discard"
            )
    return store


def _describe(step: int, **more: Any) -> bytes:
    metrics = [{"name": name, "step": at, "value": v} for name, (at, v) in _this.latest.items()]
    return json.dumps({"step": step, "metrics": metrics, **more}).encode() + b"\n"


class _Store(ABC):
    """Its folder holds `attempt-A` for each attempt, and `checkpoint-A-SERIAL`, highest last."""

    @abstractmethod
    def list_names(self, folder: str) -> list[str]:
        """Empty only if the folder is empty or absent: an unreadable store is not an empty one."""

    @abstractmethod
    def read_bytes(self, name: str) -> bytes: ...

    @abstractmethod
    def write(self, name: str, content: bytes = b"") -> None: ...

    def read(self, name: str) -> dict[str, Any] | None:
        """Where a write is not atomic, as over SFTP, a kill leaves text that does not parse."""
        with suppress(FileNotFoundError, json.JSONDecodeError):
            return dict(json.loads(self.read_bytes(name)))
        return None

    def numbered(self, pattern: str, folder: str = _FOLDER) -> dict[tuple[int, ...], str]:
        """The names that match, by the numbers in them."""
        matches = (re.fullmatch(pattern, name) for name in self.list_names(folder))
        return {tuple(map(int, match.groups())): match[0] for match in matches if match}

    def attempts(self) -> list[int]:
        return [attempt for (attempt,) in self.numbered(r"attempt-(\d+)")]

    def checkpoints(self, attempt: int | None, serial: float = math.inf) -> dict[Any, str]:
        """Those up to this save of this attempt, the oldest first."""
        found = sorted(self.numbered(r"checkpoint-(\d+)-(\d+)").items())
        return {key: name for key, name in found if not attempt or key <= (attempt, serial)}

    def name_next(self, attempt: int) -> str:
        serials = (serial for own, serial in self.checkpoints(attempt) if own == attempt)
        return f"checkpoint-{attempt}-{1 + max(serials, default=0)}"

    def list_older(self, name: str) -> list[str]:
        older = self.checkpoints(*map(int, name.split("-")[1:]))
        return [each for each in older.values() if each != name]

    def announce(self) -> int | None:
        """Tell earlier attempts that they are replaced. A run by hand has no attempt."""
        attempt = int(os.environ.get("SWEEPLET_ATTEMPT") or 0)
        if attempt and attempt not in self.attempts():
            self.write(f"attempt-{attempt}")
        if attempt:
            self.exit_if_replaced(attempt)
        return attempt or None

    def join(self, attempt: int) -> bool:
        """Whether this is a follower's first call in the attempt, in which it may be restarted."""
        name = f"attempt-{attempt}-rank-{_find_rank()[0]}"
        if is_new := _is_follower() and name not in self.list_names(_FOLDER):
            self.write(name)
        return is_new

    def exit_if_replaced(self, attempt: int) -> None:
        """End the process at once. Left to wind up, it could exit with 0 and pass for finished."""
        if max(self.attempts(), default=0) > attempt:
            _flush()
            _tell(f"attempt {attempt} was replaced by a later one, so it ends here")
            os._exit(_TERMINATED)


class _Volume(_Store):
    """A save is committed by renaming its folder."""

    def __init__(self, root: str) -> None:
        self.root = Path(root).resolve()  # In a worker it is a link, which moves on.
        self.home = self.root / _FOLDER

    def list_names(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError):
            return [path.name for path in (self.root / folder).iterdir()]
        return []

    def read_bytes(self, name: str) -> bytes:
        return (self.home / name).read_bytes()

    def write(self, name: str, content: bytes = b"") -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_bytes(content)
        _sync(self.root)

    @contextmanager
    def draft(self, attempt: int) -> Iterator[Path]:
        draft = self.home / f"draft-{attempt}-{uuid.uuid4().hex}"
        (draft / "data").mkdir(parents=True)
        try:
            yield draft / "data"
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def measure(self, data: Path) -> _Files:
        return {
            str(path.relative_to(data)): None if stat.S_ISDIR(found.st_mode) else found.st_size
            for path, found in ((path, path.lstat()) for path in data.rglob("*"))
        }

    def reserve(self, data: Path, attempt: int) -> str:
        return str(data.relative_to(self.home))

    def put(self, data: Path, place: str, files: _Files) -> None:
        if data != self.home / place:
            for path in files:  # Only the node that wrote a file can flush it.
                _sync(data / path)
            _move(data, self.home / place)

    def commit(self, place: str, files: _Files, attempt: int, step: int, *, keep: bool) -> None:
        """With `keep`, the checkpoint that the attempt began with is left for slow ranks."""
        data = self.home / place
        for file in [*files, "."]:
            _sync(data / file)
        with _this.lock:
            self._write_facts(data.parent, step)
            while not _rename(data.parent, self.home / (name := self.name_next(attempt))):
                pass  # Another process of this attempt has just saved.
            _sync(self.home)
            _this.saved = step, lambda: self._amend(self.home / name, step)
        older = self.list_older(name)
        first = list(self.checkpoints(attempt, 0).values())[-1:] if keep else []
        earlier = (n for n in self.attempts() if n < attempt)
        drafts = [path.name for n in earlier for path in self.home.glob(f"draft-{n}-*")]
        for each in [*(each for each in older if each not in first), *drafts]:
            # Renamed first, so that nothing half deleted has a checkpoint's name.
            with suppress(OSError):
                (self.home / each).rename(self.home / f"trash-{uuid.uuid4().hex}")
        for path in self.home.glob("trash-*"):
            shutil.rmtree(path, ignore_errors=True)

    def fetch(self, attempt: int | None, serial: float) -> tuple[dict[str, Any], Path] | None:
        folder = self._adopt(attempt, serial)
        if folder is None:
            return None
        facts = json.loads((folder / _FACTS).read_bytes())
        return facts, folder / facts.get("data", "data")

    def _adopt(self, attempt: int | None, serial: float) -> Path | None:
        """Rename the newest checkpoint as this attempt's, out of the reach of an earlier one.

        Locks and listings are unreliable on a network volume, but of two renames only one succeeds.
        """
        while found := self.checkpoints(attempt, serial):
            folders = [self.home / name for name in found.values()]
            if attempt is None:  # In a copy from an object store, the last may be uncommitted.
                return next((each for each in reversed(folders) if (each / _FACTS).exists()), None)
            if max(found)[0] == attempt:
                return folders[-1]
            with suppress(FileNotFoundError):
                _rename(folders[-1], self.home / f"checkpoint-{attempt}-0")
                _sync(self.home)
        return None

    def _amend(self, folder: Path, step: int) -> None:
        with suppress(FileNotFoundError):  # A later attempt has taken the checkpoint.
            self._write_facts(folder, step)

    def _write_facts(self, folder: Path, step: int) -> None:
        draft = folder / f"{_FACTS}.draft"
        draft.write_bytes(_describe(step))
        _sync(draft)
        draft.replace(folder / _FACTS)
        _sync(folder)


class _Bucket(_Store):
    """Nothing can be renamed, so a save is committed by a marker that is written after its files.

    The files go under a name that no other save has, and the marker lists them.
    """

    def __init__(self, url: str) -> None:
        self.url = url
        with self._explained():
            self.fs, self.root = importlib.import_module("fsspec.core").url_to_fs(url.rstrip("/"))
        self.home = f"{self.root}/{_FOLDER}"

    def list_names(self, folder: str) -> list[str]:
        with self._explained(), suppress(FileNotFoundError):
            self.fs.invalidate_cache()
            paths = self.fs.ls(f"{self.root}/{folder}".rstrip("/"), detail=False)
            return [path.rstrip("/").rpartition("/")[2] for path in paths]
        return []

    def read_bytes(self, name: str) -> bytes:
        with self._explained(), suppress(FileNotFoundError):
            self.fs.invalidate_cache()  # s3fs would go by a listing from before a peer wrote.
            return bytes(self.fs.cat_file(f"{self.home}/{name}"))
        raise FileNotFoundError(name)

    def write(self, name: str, content: bytes = b"") -> None:
        with self._explained():
            self.fs.pipe_file(self._prepare(name), content)

    @contextmanager
    def draft(self, attempt: int) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="sweeplet-") as folder:
            yield Path(folder)

    def measure(self, data: Path) -> _Files:
        return dict(_measure(data))

    def reserve(self, data: Path, attempt: int) -> str:
        """A place for a checkpoint's files, which no other save has."""
        return f"{self.name_next(attempt)}/data-{uuid.uuid4().hex[:12]}"

    def put(self, data: Path, place: str, files: _Files) -> None:
        with self._explained():
            for path in (path for path, size in files.items() if size is not None):
                self.fs.put_file(str(data / path), self._prepare(f"{place}/{path}"))

    def commit(self, place: str, files: _Files, attempt: int, step: int, *, keep: bool) -> None:
        name, _, own = place.partition("/")
        older = self.list_older(name)
        first = self._find_newest(attempt, 0) if keep else None
        self.exit_if_replaced(attempt)
        with _this.lock:
            self.write(f"{name}/{_FACTS}", _describe(step, data=own, files=files))
            _this.saved = step, lambda: self._amend(f"{name}/{own}.json", step)
        _remove_downloads()
        # A successor announces itself before it looks. So either it is seen here, or it will see
        # this marker and have no use for the older ones.
        self.exit_if_replaced(attempt)
        for each in (each for each in older if not first or each != first[0]):
            with suppress(Exception):  # The next save tries again.
                with suppress(FileNotFoundError):
                    self.fs.rm_file(f"{self.home}/{each}/{_FACTS}")
                self.fs.rm(f"{self.home}/{each}", recursive=True)

    def fetch(self, attempt: int | None, serial: float) -> tuple[dict[str, Any], Path] | None:
        with self._explained():
            newest = self._find_newest(attempt, serial)
            while newest:
                try:
                    return self._download(*newest)
                except FileNotFoundError as error:
                    tried, newest = newest, self._find_newest(attempt, serial)
                    if newest == tried:  # So it was not pruned for a newer one.
                        raise StoreError(
                            f"{tried[0]} has lost a file. Retry with checkpoint=discard ({error})"
                        ) from None
        return None

    def _find_newest(self, attempt: int | None, serial: float) -> tuple[str, dict[str, Any]] | None:
        while True:
            # The oldest first: a marker is removed only after a newer one has been written.
            names = self.checkpoints(attempt, serial)
            markers = [(name, self.read(f"{name}/{_FACTS}")) for name in names.values()]
            committed = [(name, facts) for name, facts in markers if facts]
            if committed or names == self.checkpoints(attempt, serial):
                return committed[-1] if committed else None

    def _download(self, name: str, facts: dict[str, Any]) -> tuple[dict[str, Any], Path]:
        folder = Path(tempfile.mkdtemp(prefix="sweeplet-"))
        _this.downloads.append(folder)
        for path, size in facts["files"].items():
            target = folder / path
            if folder not in target.parents or ".." in Path(path).parts:
                raise StoreError(
                    f"{name} names a file outside itself. Retry with checkpoint=discard"
                )
            if size is None:
                target.mkdir()
                continue
            self.fs.get_file(f"{self.home}/{name}/{facts['data']}/{path}", str(target))
            if not target.is_file() or target.stat().st_size != size:
                raise FileNotFoundError(f"{path} is not the {size} bytes that were saved")
        return self.read(f"{name}/{facts['data']}.json") or facts, folder

    def _amend(self, name: str, step: int) -> None:
        """Not in the marker, which would bring back a checkpoint that has been pruned."""
        try:
            self.fs.pipe_file(f"{self.home}/{name}", _describe(step))
        except Exception as error:  # The report itself has been made.
            print(f"sweeplet: the checkpoint lacks the last report: {error}", file=sys.stderr)

    def _prepare(self, name: str) -> str:
        path = f"{self.home}/{name}"
        if not self.fs.async_impl:  # Object stores have no folders, and would make a bucket.
            self.fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        return path

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The message leaves out the trial's own path, so that failures fall in one group."""
        scheme, _, rest = self.url.partition("://")
        store = f"{scheme}://{rest.partition('/')[0]}"
        try:
            yield
        except StoreError:
            raise
        except ImportError as error:
            driver = _DRIVERS.get(scheme, "fsspec and its driver")
            raise StoreError(f"{store} needs {driver}. Install it in the image ({error})") from None
        except Exception as error:  # Each driver has errors of its own.
            kind = type(error).__name__
            is_refused = isinstance(error, PermissionError) or "Credential" in kind
            fix = "the pod's credentials" if is_refused else "checkpoints.url and the endpoint"
            raise StoreError(f"cannot use {store}. Check {fix} ({kind}: {error})") from None


def _measure(folder: Path, prefix: str = "") -> Iterator[tuple[str, int | None]]:
    """The size of each file, and None for each folder, which comes before what it holds."""
    for path in sorted(folder.iterdir()):
        yield prefix + path.name, None if path.is_dir() else path.stat().st_size
        if path.is_dir():
            yield from _measure(path, f"{prefix}{path.name}/")


def _save_shard(
    store: _Volume | _Bucket, data: Path, attempt: int, step: int, wait: Callable[[], object]
) -> None:
    """Rank 0 names a place. Each rank puts its files there and says so. Rank 0 commits."""
    (rank, size), files = _find_rank(), store.measure(data)
    notes = [f"attempt-{attempt}-rank-{each}" for each in range(size)]
    if rank == 0:
        store.write(notes[0], _describe_shard(step, store.reserve(data, attempt), files))
    wait()
    plan = store.read(notes[0]) or {}
    if plan.get("step") != step:
        raise RuntimeError(f"rank 0 is not saving the same step. {_SHARDS}")
    store.put(data, plan["place"], files)
    if rank:
        store.write(notes[rank], _describe_shard(step, plan["place"], files))
    wait()
    if rank == 0:
        store.exit_if_replaced(attempt)
        files = _merge([store.read(name) or {} for name in notes], plan["place"])
        store.commit(plan["place"], files, attempt, step, keep=False)
    wait()
    _remove_downloads()


def _describe_shard(step: int, place: str, files: _Files) -> bytes:
    return json.dumps({"step": step, "place": place, "files": files}).encode()


def _require_copy(store: _Store, attempt: int, step: int, files: _Files) -> None:
    """Without a barrier only rank 0 saves, so another rank may have only files that it has too."""
    if _this.has_checked_copy:  # Later saves need not wait for rank 0.
        return
    deadline = time.monotonic() + _LEADER_SECONDS
    while (saved := store.read(f"attempt-{attempt}-rank-0") or {}).get("step", -1) < step:
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    _this.has_checked_copy = saved.get("step", -1) <= step  # Its names may hold the step.
    if _this.has_checked_copy and (lost := sorted(files.keys() - saved.get("files", {}).keys())):
        raise RuntimeError(f"only rank 0's files would be saved, and not {lost[0]}. {_SHARDS}")


def _merge(notes: list[dict[str, Any]], place: str) -> _Files:
    files: _Files = {}
    for note in notes:
        if note.get("place") != place:
            raise RuntimeError(f"a rank has not written its shard. {_SHARDS}")
        for path, size in note["files"].items():
            if path in files and (size, files[path]) != (None, None):
                raise RuntimeError(f"several ranks saved {path}. Put the rank in the file's name")
            files[path] = size
    return files


def _rename(source: Path, target: Path) -> bool:
    """False if the target is a folder that holds something."""
    try:
        source.rename(target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
        return False
    return True


def _move(source: Path, target: Path) -> None:
    for path in list(source.iterdir()):
        if not _rename(path, target / path.name):
            _move(path, target / path.name)


def _remove_downloads() -> None:
    while _this.downloads:
        shutil.rmtree(_this.downloads.pop(), ignore_errors=True)


def _sync(path: Path) -> None:
    if path.is_symlink():
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some volumes cannot sync a folder.
            raise
    finally:
        os.close(descriptor)


def _listen() -> None:
    previous = signal.getsignal(signal.SIGTERM)
    if previous is _this.handler or threading.current_thread() is not threading.main_thread():
        return

    def on_sigterm(number: int, frame: FrameType | None) -> None:
        _this.must_stop = True
        is_unheeded = not _this.checks_for_stop and signal.getsignal(number) is on_sigterm
        if callable(previous):
            previous(number, frame)
        elif previous is signal.SIG_DFL and is_unheeded:
            os._exit(128 + number)  # Raising the signal again would do nothing to process 1.

    _this.handler = on_sigterm
    signal.signal(signal.SIGTERM, on_sigterm)


def _after_fork() -> None:
    """A pool ends its workers with SIGTERM, and waits for ever on one that only sets a flag."""
    _this.lock, _this.checks_for_stop = threading.RLock(), False
    _this.downloads, _this.asked = [], set()  # They are the parent's to deal with.
    _this.told.add("should_stop is true")  # A pool may stop it while the trial goes on.
    if _this.worker and _this.worker.fileno() >= 0:
        os.close(_this.worker.detach())  # `close` would wait for a thread that is reading.


def _strip(error: BaseException | None, seen: set[int]) -> list[TracebackType]:
    """Take this file's frames out of an exception and its causes. Returns those that it keeps."""
    if error is None or id(error) in seen:
        return []
    seen.add(id(error))
    _strip(error.__cause__ or error.__context__, seen)
    kept, link = [], error.__traceback__
    while link:
        if link.tb_frame.f_globals is not globals():
            kept.append(link)
        link = link.tb_next
    for each in reversed(kept):
        each.tb_next, link = link, each
    BaseException.with_traceback(error, link)
    return kept


def _record(error: BaseException, *, is_fatal: bool) -> None:
    places = [(t.tb_frame.f_code.co_filename[-200:], t.tb_lineno) for t in _strip(error, set())]
    own = [place for place in places if not _LIBRARY.search(place[0])]
    file, line = (own or places)[-1] if places else (None, None)
    kind = f"{type(error).__module__}.{type(error).__qualname__}"
    kind = kind.removeprefix("builtins.").removeprefix("__main__.")
    text = "<the exception cannot be printed>"
    with suppress(BaseException):
        text = str(error).strip().partition("\n")[0][:280]
    with _this.lock:
        if is_fatal or _this.exception is None:
            # When one process of several fails, the others soon fail for want of it.
            is_first = _this.exception is None
            _this.exception = {"type": kind[-128:], "message": text, "file": file, "line": line}
            _write_message(spares_exception=is_first)


def _install() -> None:
    main_hook, thread_hook = sys.excepthook, threading.excepthook

    def in_main(kind: type[BaseException], error: BaseException, _: object) -> None:
        _record(error, is_fatal=True)
        main_hook(kind, error, error.__traceback__)

    def in_thread(args: threading.ExceptHookArgs) -> None:
        if (error := args.exc_value) is not None and not isinstance(error, SystemExit):
            _record(error, is_fatal=False)
            args = type(args)((args.exc_type, error, error.__traceback__, args.thread))
        thread_hook(args)

    sys.excepthook, threading.excepthook = in_main, in_thread
    _listen()


atexit.register(_remove_downloads)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
if os.environ.get("SWEEPLET_TRIAL"):
    _install()
    _count_reads()
    atexit.register(_tell_of_names)
