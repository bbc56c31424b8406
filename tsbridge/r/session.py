"""The embedded R. It starts on first use, and only bytes cross, so no rpy2 converter is ever switched on."""

import functools
import os
import signal
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tsbridge._errors import TsbridgeError

from .install import r_package_error, r_version, rpy2_error
from .objects import RObject, characters
from .scripts import package_path
from .serialize import serialize
from .unserialize import unserialize

_SCRIPTS = ("inst/python/session.R", "inst/python/lme4.R", "inst/python/containers.R", "R/in_memory.R")
_one_thread_at_a_time = threading.RLock()


def call(function: str, *arguments: Any) -> Any:
    """The live result of a function in our R scripts. Arguments are `RObject`s, None or live objects."""
    with _one_thread_at_a_time:
        rinterface, scripts = _start()
        with _interruptible():
            live = [_send(a) if a is None or isinstance(a, RObject) else a for a in arguments]
            value, error = scripts["attempt"](scripts[function], rinterface.ListSexpVector(live))
        if len(error):
            raise TsbridgeError(error[0])
        return value


def fetch(live: Any) -> Any:
    """A live object as an `RObject`. It goes through a file, since rpy2 3.5 has no fast way out for bytes."""
    with tempfile.TemporaryDirectory(prefix="tsbridge-") as folder:
        path = Path(folder) / "object.rds"
        call("save_plain", live, characters([str(path)]))
        with path.open("rb") as file:
            return unserialize(file)


def wrap(live: Any) -> Any:
    """A live object in the class that `rpy2.robjects` gives it, whatever converter the user has on."""
    from rpy2 import robjects

    with robjects.default_converter.context():
        return robjects.default_converter.rpy2py(live)


def is_live(value: object) -> bool:
    return isinstance(value, _start()[0].Sexp)


@functools.cache
def require_package(package: str) -> str:
    """The version of an R package that is known to work."""
    _start()
    try:
        return str(call("working_version", characters([package]))[0])
    except TsbridgeError as error:
        raise r_package_error(package, str(error)) from None


@functools.cache
def _start() -> tuple[Any, Any]:
    """rpy2's low-level interface, and an environment that holds our R functions."""
    r_version()
    try:
        # rpy2 warns of every environment variable that R sets for itself.
        with warnings.catch_warnings(action="ignore"), _own_library_path():
            from rpy2 import rinterface

            if not rinterface.embedded.isinitialized():
                rinterface.initr()
    except Exception as error:  # cffi, ctypes and rpy2 each have their own errors for a mismatch
        raise rpy2_error(error) from error
    base = rinterface.baseenv
    scripts = base["new.env"](parent=base)
    for script in _SCRIPTS:
        base["sys.source"](str(package_path() / script), envir=scripts)
    return rinterface, scripts


@contextmanager
def _own_library_path() -> Iterator[None]:
    """R puts the system's libraries first, so that workers started later would load the system's libpython."""
    before = os.environ.get("LD_LIBRARY_PATH")
    try:
        yield
    finally:
        os.environ.pop("LD_LIBRARY_PATH", None)
        if before is not None:
            os.environ["LD_LIBRARY_PATH"] = before


def _send(obj: RObject | None) -> Any:
    rinterface, _ = _start()
    serialized = memoryview(b"".join(serialize(obj)))
    return rinterface.baseenv["unserialize"](rinterface.ByteSexpVector.from_memoryview(serialized))


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let Ctrl-C stop R, and raise it once R has unwound. Raised inside a callback from R, it would be lost."""
    main = threading.current_thread() is threading.main_thread()
    if not main or os.name == "nt" or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    rlib, pressed = _start()[0].openrlib.rlib, []

    def interrupt(*_: object) -> None:
        pressed.append(True)
        rlib.R_interrupts_pending = 1

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            rlib.R_interrupts_pending = 0
            raise KeyboardInterrupt from None
