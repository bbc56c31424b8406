from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from tsbridge._adata.cell_types import each_cell_type
from tsbridge._adata.courses import Course, whole_study
from tsbridge._adata.design import Design, group_labels, read_design
from tsbridge._adata.gene_test import require_residual, run_gene_test
from tsbridge._adata.group_order import order_groups
from tsbridge._adata.task import Outcome, Task
from tsbridge._adata.time_columns import to_time_columns
from tsbridge._errors import TsbridgeError, listing, require_level
from tsbridge.inference.pooled_fit import Hypothesis
from tsbridge.linear.formula import FormulaDesign, read_formula
from tsbridge.linear.groups import crossed_series
from tsbridge.linear.model import LinearModel


@each_cell_type
def linear_model(
    adata: AnnData,
    formula: str,
    *,
    test: str | Sequence[str] | Mapping[str, float] | None = None,
    moderate: bool = True,
    confidence: float = 0.95,
    layer: str | None = None,
    weights: str | None = "auto",
    mask_var: str | ArrayLike | None = None,
    n_tests: int | None = None,
    n_jobs: int | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Test terms or a contrast in a linear model of your own, such as a factorial design over time.

    The declared covariates are added to the formula. For independent samples the test is limma's moderated F;
    with declared subjects it is the sign-flip test.

    Parameters
    ----------
    adata
        Samples x genes on a log-like scale, with a declared design.
    formula
        A formulaic formula over columns of ``.obs``, such as ``"~ genotype * treatment * C(time)"``. The time
        column holds numbers, so ``time`` is a slope and ``C(time)`` a factor. A factor's reference level is
        chosen as the reference group is. A formula is run as Python: use only those that you trust.
    test
        A term, such as ``"genotype:treatment:C(time)"``, or a list of terms, whose coefficients are tested
        together, given all the others. Or a contrast of coefficients, such as
        ``"genotype[T.ko] + genotype[T.ko]:C(time)[T.24]"``, or a dict of their weights.
    moderate
        Borrow variance estimates across genes.
    confidence
        The level of the interval.
    layer, weights, mask_var, n_tests, n_jobs, key_added, copy
        As in :func:`tsbridge.tl.quadratic`.

    Returns
    -------
    Writes ``pval``, ``padj``, ``stat`` (F), ``n_obs`` and ``status`` to ``.varm``. A test of one coefficient or
    contrast adds ``logfc``, ``se``, ``lower`` and ``upper``. ``.uns`` gets the parameters and what was tested.
    """
    require_level("confidence", confidence)
    declared, (quoted, columns) = read_design(adata), read_formula(formula, adata.obs.columns)
    study = whole_study(
        adata.obs, replace(declared, covariates=tuple(c for c in declared.covariates if c not in columns))
    )
    layout, samples = study.layout, _samples(adata.obs, columns, declared, study)
    terms, meanings = FormulaDesign.of(quoted, samples).split(test, layout.nuisance[:, 1:])
    group = None if study.groups is None else pd.Index(group_labels(adata.obs, declared)).get_indexer(study.groups)
    model = LinearModel.of(terms, layout.series, None if group is None else crossed_series(layout, group))

    def compute(task: Task) -> Outcome:
        fitted = task.fit(model, moderate, group=group)
        info = {"tested": meanings, "df": model.rank("tested"), **task.sample_weights(fitted)}
        if terms["tested"].shape[1] > 1:
            found = task.pick(fitted.test(Hypothesis(model.span("tested")))[0])
            rows = model.contrasts(np.eye(sum(x.shape[1] for x in terms.values()))[terms["nuisance"].shape[1] :])
            rows = rows[np.isfinite(rows).all(axis=1)]
            fit = to_time_columns("logfc", task.pick(fitted.estimates(rows).value)) if len(rows) else None
            return Outcome({"pval": found.pval, "stat": found.stat}, fit=fit, info=found.info | info)
        last = np.eye(terms["nuisance"].shape[1] + 1)[-1:]
        own = task.pick(fitted.estimates(model.contrasts(last), flip=True))
        logfc, se, margin = own.value[:, 0], own.se[:, 0], own.margin(confidence)[:, 0]
        table = {"pval": own.pvalues()[:, 0], "stat": (logfc / se) ** 2, "logfc": logfc, "se": se}
        return Outcome({**table, "lower": logfc - margin, "upper": logfc + margin}, info=info)

    params = {
        "formula": formula,
        "test": test if isinstance(test, str) else ", ".join(meanings),
        "columns": columns,
    }
    return run_gene_test(
        adata,
        compute,
        method="linear_model",
        params={**params, "moderate": moderate, "confidence": confidence},
        headline=["logfc"] if terms["tested"].shape[1] == 1 else [],
        min_times=1,
        check=lambda course: require_residual("linear_model", course, model),
        courses=[study],
        layer=layer,
        weights=weights,
        mask_var=mask_var,
        n_tests=n_tests,
        n_jobs=n_jobs,
        key_added=key_added,
        copy=copy,
    )


def _samples(obs: pd.DataFrame, columns: list[str], design: Design, study: Course) -> pd.DataFrame:
    """The formula's columns, with a row for each sample, the times as numbers and each reference level first."""
    samples, rows = obs.loc[study.names, columns].copy(), obs.iloc[study.rows]
    for name in columns:
        if (blank := rows[name].isna()).any():
            raise TsbridgeError(f"Column {name!r} has no value for sample {listing(rows.index[blank])}.")
        if name == design.time:
            time = study.layout.time
            samples[name] = time if (time % 1).any() else time.astype(np.int64)
        elif (rows[name].to_numpy() != samples[name].to_numpy()[study.sample_of_row]).any():
            raise TsbridgeError(
                f"Rows of one subject, group and time differ in {name!r}, and would be averaged. "
                "Declare a group= that tells them apart."
            )
        elif samples[name].dtype.kind not in "iuf" or (
            name in design.covariates and design.takes_as_factor(obs, name)
        ):
            listed = design.group_order if name == design.group else ()
            levels = [
                level for level in order_groups(obs[name], listed) if level in set(samples[name].astype(str))
            ]
            samples[name] = pd.Categorical(samples[name].astype(str), levels)
    return samples
