"""One call from R: the function, and before it the steps that its other arguments ask for."""

from dataclasses import dataclass
from typing import Any, Self

from anndata import AnnData

from tsbridge import pp
from tsbridge._adata.cell_types import CellTypes, each_cell_type
from tsbridge._errors import TsbridgeError, choices_hint, close_matches
from tsbridge.io.design_arguments import given_design
from tsbridge.r.containers import Items
from tsbridge.r.convert import warn_of_lost
from tsbridge.r.objects import RObject, texts

from .functions import Function, accepts_mapping, function_named
from .r_study import RInput, RStudy
from .values import argument


@dataclass(frozen=True)
class Call:
    function: Function
    options: Items
    design: Items
    normalize: Items
    cells: Items | None
    """The options of `pp.pseudobulk`, if the object holds cells."""

    @classmethod
    def of(cls, name: RObject, arguments: RObject) -> Self:
        """An argument goes to the first step that has one of that name."""
        function = function_named(texts(name)[0])
        steps = [function]
        if function.starts_analysis:
            steps = [Function("pp.setup"), function, Function("pp.normalize"), Function("pp.pseudobulk")]
        if function.declares_design:
            steps = [function, Function("pp.setup")]
        routed: dict[str, Items] = {
            own: {} for own in (function.name, "pp.setup", "pp.normalize", "pp.pseudobulk")
        }
        for option, obj in (items := arguments.items()).items():
            if option == "assay" and function.starts_analysis:
                continue
            step = next((own for own in steps if option in own.options), None)
            if step is None:
                known = dict.fromkeys(known for own in steps for known in own.options)
                raise TsbridgeError(f"{function.r_name} has no option {option!r}.{choices_hint(option, known)}")
            routed[step.name][option] = argument(obj, named=accepts_mapping(step.options[option]))
        options, normalize, cells = routed[function.name], routed["pp.normalize"], routed["pp.pseudobulk"]
        if function.name == "run":
            normalize = _take_normalization(options) | normalize
        has_cells = function.name == "pp.pseudobulk" or cells.get("by") or cells.get("sample")
        if not has_cells and (unused := [option for option, value in cells.items() if value is not None]):
            raise TsbridgeError(f"{unused[0]} is for single cells. Name their samples or types with sample or by.")
        if items.get("assay"):
            (cells if has_cells else normalize)["layer"] = argument(items["assay"])
        for option, parameter in function.options.items():
            if parameter.default is parameter.empty and option not in options and function.name != "pp.setup":
                raise TsbridgeError(f"{function.r_name} needs the argument {option}.")
        return cls(function, options, given_design(routed["pp.setup"]), normalize, cells if has_cells else None)

    def on(self, given: RInput, *, apart: bool) -> Any:
        """With `apart`, cell types give a value each, and not one for all."""
        function, design = self.function, self.design
        if not function.takes_study:
            return function.python(**self.options, **design)
        if given.study is None and not given.cell_types:
            raise TsbridgeError(f"{function.r_name} needs a study as x, and x is NULL.")
        if function.name == "write":
            warn_of_lost(given.lost, "the file")
        if self.cells is not None:
            if given.study is None:
                raise TsbridgeError("These cells are already summed by type. Leave out sample and by.")
            sums, design = pp.pseudobulk(given.study.adata, **self.cells, **design), {}
            if function.name == "pp.pseudobulk":
                return sums
            given.replace(sums)
        if given.study is not None:
            return self._on_one(given.study, design)
        members = {name: study.adata for name, study in given.cell_types.items()}
        if function.takes_cell_types and not (apart or function.starts_analysis):
            return function.python(members, **self.options)
        studies = {id(study.adata): study for study in given.cell_types.values()}

        def step(adata: AnnData) -> Any:
            return self._on_one(studies[id(adata)], design)

        return each_cell_type(step)(members) if function.works_in_place else CellTypes.of(members).apply(step)[0]

    def _on_one(self, study: RStudy, design: Items) -> Any:
        study.declare(design)
        if self.function.needs_normalized or self.normalize:
            study.normalize(self.normalize, self.options.get("n_jobs"))
        if self.function.name in ("pp.setup", "pp.normalize"):
            return None
        return self.function.python(study.adata, **self.options)


def _take_normalization(options: Items) -> Items:
    """Those of `run`'s options that say how to normalise, which is done before it from R's own assay."""
    params = options.get("params")
    own = params.pop("normalize", {}) if isinstance(params, dict) else {}
    known = Function("pp.normalize").options
    if unknown := [name for name in own if name not in known]:
        raise TsbridgeError(f"There is no normalize option {unknown[0]!r}.{close_matches(unknown[0], known)}")
    return {"scale": options.pop("scale", "auto"), **own}
