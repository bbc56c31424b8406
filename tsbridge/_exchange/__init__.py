"""One exchange with the R package: `request.rds` names a public function and holds the user's object, and
`reply.rds` gets the function's value, or what it changed in the object.
"""

import warnings
from pathlib import Path

from tsbridge._errors import TsbridgeError, listing
from tsbridge._files import saving
from tsbridge._version import __version__
from tsbridge.r.containers import Items
from tsbridge.r.objects import characters, named_list, texts
from tsbridge.r.serialize import serialize
from tsbridge.r.unserialize import unserialize

from .calls import Call
from .functions import in_r_words
from .r_study import RInput
from .values import reply_value

_FIGURE_FORMATS = (".png", ".pdf", ".svg")


def serve(folder: Path) -> None:
    """Errors and warnings go into the reply, for R to raise."""
    with (folder / "request.rds").open("rb") as file, warnings.catch_warnings(record=True) as caught:
        try:
            reply = _answer(unserialize(file).items())
        except (TsbridgeError, OSError) as error:
            reply = {"error": characters([in_r_words(str(error))])}
        except Exception as error:  # an option of the wrong type, say: R users must see it too
            reply = {"error": characters([f"{type(error).__name__}: {error}"])}
    reply["warnings"] = characters(dict.fromkeys(in_r_words(str(warning.message)) for warning in caught))
    with (folder / "reply.rds").open("wb") as file:
        file.writelines(serialize(named_list(reply)))


def _answer(request: Items) -> Items:
    if texts(request.get("version")) != [__version__]:
        raise TsbridgeError(
            f"The R package is not that of tsbridge {__version__}. Install it again and restart R: "
            'install.packages(system2("tsbridge", "r-path", stdout = TRUE), repos = NULL, type = "source")'
        )
    call = Call.of(request["name"], request["arguments"])
    given = RInput.of(request["x"], request["samples"])
    if call.function.draws:
        return _save_figure(call, given, texts(request["file"]))
    value = call.on(given, apart=request["apart"].value[0])
    if call.function.works_in_place and not given.is_new:
        return {"changes": given.changes()}
    (container,) = texts(request["container"])
    return {"value": reply_value(given.whole() if call.function.works_in_place else value, container)}


def _save_figure(call: Call, given: RInput, files: list[str]) -> Items:
    import matplotlib as mpl

    if len(files) != 1 or (path := Path(files[0]).expanduser()).suffix.lower() not in _FIGURE_FORMATS:
        raise TsbridgeError(f"ts_figure needs a file whose name ends in {listing(_FIGURE_FORMATS)}.")
    mpl.use("agg")
    drawn = call.on(given, apart=False)
    with saving(path) as scratch:
        drawn.figure.savefig(scratch, dpi=150)
    return {}
