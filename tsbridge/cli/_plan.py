"""`tsbridge plan`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Option

import tsbridge as tsb
from tsbridge._files import replacing

T = TypeVar("T")

_DECIMALS = {"power": 3, "fdr": 3, "loocv_pass": 1, "loocv_gain": 1}


def plan(
    times: Annotated[str, Option(metavar="LIST", help="Sampling times, as in 0,1,4,24.")],
    subjects: Annotated[str | None, Option(metavar="LIST", help="Subjects, each sampled at every time.")] = None,
    replicates: Annotated[str | None, Option(metavar="LIST", help="Or independent samples at each time.")] = None,
    missed: Annotated[str | None, Option(metavar="LIST", help="Share of visits missed. [default: 0]")] = None,
    effect: Annotated[
        str | None, Option(metavar="LIST", help="Largest log2 change, or pilot. [default: 1]")
    ] = None,
    shape: Annotated[str | None, Option(help="saturating (default), linear, sigmoid or transient.")] = None,
    sd_residual: Annotated[float | None, Option(help="SD of a typical gene's noise.")] = None,
    sd_subject: Annotated[float | None, Option(help="SD of the subjects' levels.")] = None,
    sd_slope: Annotated[float | None, Option(help="SD of the subjects' own changes.")] = None,
    pilot: Annotated[Path | None, Option(help="Learn the noise from this results.h5ad of `run`.")] = None,
    group: Annotated[str | None, Option(help="The pilot's group to learn from.")] = None,
    method: Annotated[str | None, Option(help="The test to plan for. [default: growth_curve]")] = None,
    genes: Annotated[int | None, Option(help="Genes to simulate.")] = None,
    changing: Annotated[float | None, Option(help="Share of genes that change. [default: 0.1]")] = None,
    fdr: Annotated[float | None, Option(help="False discovery rate to aim for. [default: 0.05]")] = None,
    studies: Annotated[int | None, Option(help="Simulated studies to average over.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Seed of the simulation. [default: 0]")] = None,
    out: Annotated[Path | None, Option(dir_okay=False, help="Also write the table to this TSV file.")] = None,
) -> None:
    """Estimate power and the achieved FDR of a proposed design.

    A LIST is separated by commas, and every combination is tried:

    \b
      tsbridge plan --times 0,1,4,24 --subjects 4,6,8 --effect 0.5,1
    """
    if out and pilot and out.exists() and out.samefile(pilot):
        raise tsb.TsbridgeError(f"--out would overwrite the pilot data {pilot}.")
    options: dict[str, Any] = {
        "times": _numbers("--times", times, float),
        "n_subjects": _numbers("--subjects", subjects, int),
        "n_replicates": _numbers("--replicates", replicates, int),
        "missed": _numbers("--missed", missed, float),
        "effect": effect if effect == "pilot" else _numbers("--effect", effect, float),
        "shape": shape,
        "sd_residual": sd_residual,
        "sd_subject": sd_subject,
        "sd_slope": sd_slope,
        "pilot": None if pilot is None else tsb.read(pilot),
        "group": group,
        "method": method,
        "n_genes": genes,
        "changing": changing,
        "fdr": fdr,
        "n_studies": studies,
        "rng": seed,
    }
    table = tsb.tl.plan(**{name: value for name, value in options.items() if value is not None})
    typer.echo(table.round(_DECIMALS).to_string(index=False, na_rep="-"))
    typer.echo("\nNoise: " + ", ".join(f"{name} {size:.3g}" for name, size in table.attrs["noise"].items()))
    if out:
        with replacing(out) as scratch:
            table.to_csv(scratch, sep="\t", index=False)


def _numbers(option: str, text: str | None, kind: Callable[[str], T]) -> list[T] | None:
    try:
        return None if text is None else [kind(item) for item in text.split(",")]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise tsb.TsbridgeError(f"{option} takes {wanted} separated by commas, not {text!r}.") from None
