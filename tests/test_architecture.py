import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import tsbridge as tsb

PACKAGE = Path(tsb.__file__).parent
# A module may import from its own line and from those below. The longest matching name counts.
LAYERS = [
    "__main__ cli",
    "_exchange _doctor",
    "_workflow _steps report",
    "pl",
    "pp tl get",
    "io datasets r._live r.from_r r.to_r r.convert r.containers",
    "_adata",
    "methods inference curves linear preprocess",
    "lmm",
    "r",
    "_blocks",
    "_catalogue _compile _errors _files _types _version",
]
DEPTH = {name: depth for depth, line in enumerate(LAYERS) for name in line.split()}


def depth(parts):
    return DEPTH.get(".".join(parts[:2]), DEPTH.get("".join(parts[:1])))


def imported_by(path):
    package = ("tsbridge", *path.relative_to(PACKAGE).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = (*base, *filter(None, (node.module or "").split(".")))
            yield from ((*module, alias.name) for alias in node.names)


def test_imports_point_down():
    faults = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).with_suffix("").parts
        for target in imported_by(path):
            upward = target[0] == "tsbridge" and len(target) > 1 and (depth(target[1:]) or 0) < depth(own)
            if upward or (target[0] == "rpy2" and own[0] != "r"):
                faults.append((own, target))
    assert not faults


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import tsbridge", "numpy pandas anndata numba"),
        (
            "import tsbridge as t; t.run(t.datasets.simulate(20))",
            "rpy2 matplotlib statsmodels sklearn distributed",
        ),
    ],
)
def test_heavy_libraries_wait_until_they_are_needed(code, absent):
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not set(absent.split()) & set(done.stdout.split())


@pytest.mark.parametrize("name", sorted(set(tsb.tl.__all__) - {"plan"}))
def test_analyses_take_adata_first_and_options_by_name(name):
    function = getattr(tsb.tl, name)
    first, *others = inspect.signature(function).parameters.values()
    assert first.name == "adata"
    assert {other.name for other in others if other.kind is not other.KEYWORD_ONLY} <= {
        "key",
        "gene_sets",
        "formula",
        "period",
    }
    assert not [other.name for other in others if other.name not in function.__doc__]
