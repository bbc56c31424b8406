"""Compiled least squares for one gene after another, with missing values, weights and subject intercepts.

Samples are sorted into series, each with an intercept of its own. The cross-products of [X y] split into a
part within series and a part between them, which an intercept variance of `ratio` times the residual's
shrinks. Eliminating them in order gives sequential effects, as a QR decomposition would. Whatever depends
on X alone is kept from one gene to the next while the weights stay the same.
"""

import numpy as np

from tsbridge._compile import kernel
from tsbridge._types import Floats, Ints

# A column is aliased when this share of its squared length is left.
ALIASED = 1e-9
# A residual sum of squares is taken to be at least this share of the total, since less is rounding error.
ROUNDING = 1e-14
# A subject who missed the visits that define a curve says little about its amplitude.
INFORMATIVE = 0.05

# Rows of [X y]: the weighted deviations from series means, those means, the cross-products within series,
# and the columns' squared lengths. Then each series' total weight, and each sample's weight.
Work = tuple[Floats, Floats, Floats, Floats, Floats, Floats]


@kernel
def _load(values: Floats, weights: Floats, gene: int, design: Floats, starts: Ints, work: Work) -> tuple[int, int]:
    """Bring `work` up to this gene. Returns its number of values, and the first row that changed."""
    centred, means, within, lengths, totals, weight = work
    last, n_samples = design.shape
    first, n_obs = last, 0
    for sample in range(n_samples):
        value = values[sample, gene]
        own = 0.0 if np.isnan(value) else weights[sample, gene] if weights.size else 1.0
        if own != weight[sample]:
            weight[sample], first = own, 0
        centred[last, sample] = value if own > 0 else 0.0
        n_obs += own > 0
    for row in range(first, last + 1):
        length = 0.0
        for series in range(len(totals)):
            total, mean = 0.0, 0.0
            for sample in range(starts[series], starts[series + 1]):
                if row < last:
                    centred[row, sample] = design[row, sample]
                total += weight[sample]
                mean += weight[sample] * centred[row, sample]
            mean = mean / total if total > 0 else 0.0
            totals[series], means[row, series] = total, mean
            length += total * mean * mean
            for sample in range(starts[series], starts[series + 1]):
                centred[row, sample] -= mean
        for column in range(row + 1):
            product = 0.0
            for sample in range(n_samples):
                product += weight[sample] * centred[row, sample] * centred[column, sample]
            within[row, column] = product
        lengths[row] = length + within[row, row]
    return n_obs, first


@kernel
def _eliminate(within: Floats, rows: Floats, scale: Floats, lengths: Floats, first: int, factor: Floats) -> int:
    """Cholesky factor of within + rows diag(scale) rows', from row `first` on. Returns the rank of X.

    The diagonal holds reciprocals, 0 for an aliased column. The last row holds the effects, then the RSS.
    """
    last = len(lengths) - 1
    for row in range(first, last + 1):
        for column in range(row + 1):
            left = within[row, column]
            for term in range(len(scale)):
                left += scale[term] * rows[row, term] * rows[column, term]
            for earlier in range(column):
                left -= factor[row, earlier] * factor[column, earlier]
            if column < row:
                factor[row, column] = left * factor[column, column]
            elif row < last:
                factor[row, row] = 1 / np.sqrt(left) if left > ALIASED * lengths[row] else 0.0
            else:
                factor[row, row] = max(left, ROUNDING * lengths[row], 1e-150)
    rank = 0
    for row in range(last):
        rank += factor[row, row] > 0
    return rank


@kernel
def _eliminate_by_size(within: Floats, rows: Floats, scale: Floats, lengths: Floats, left: Floats) -> int:
    """As `_eliminate`, for the rank and the RSS alone.

    Taking the largest column first finds the rank even where the aliased one has a tiny part in the alias.
    """
    last = len(lengths) - 1
    for row in range(last + 1):
        for column in range(row + 1):
            entry = within[row, column]
            for term in range(len(scale)):
                entry += scale[term] * rows[row, term] * rows[column, term]
            left[row, column] = left[column, row] = entry
    for rank in range(last):
        pivot, largest = -1, ALIASED
        for row in range(last):
            if left[row, row] > largest * lengths[row]:
                pivot, largest = row, left[row, row] / lengths[row]
        if pivot < 0:
            return rank
        for row in range(last + 1):
            if row != pivot:
                multiple = left[row, pivot] / left[pivot, pivot]
                for column in range(last + 1):
                    left[row, column] -= multiple * left[pivot, column]
        for column in range(last + 1):
            left[pivot, column] = 0.0
    return last


@kernel
def _eliminate_mixed(work: Work, ratio: float, first: int, scale: Floats, factor: Floats) -> int:
    _, means, within, lengths, totals, _ = work
    for series in range(len(totals)):
        scale[series] = totals[series] / (1 + ratio * totals[series])
    return _eliminate(within, means, scale, lengths, first, factor)


@kernel
def _whiten(factor: Floats, columns: Floats, whitened: Floats) -> None:
    """Forward substitution of each column."""
    for row in range(min(len(columns), len(factor) - 1)):
        for column in range(columns.shape[1]):
            whitened[row, column] = columns[row, column]
        for earlier in range(row):
            for column in range(columns.shape[1]):
                whitened[row, column] -= factor[row, earlier] * whitened[earlier, column]
        for column in range(columns.shape[1]):
            whitened[row, column] *= factor[row, row]


@kernel
def fill_effects(
    values: Floats,
    weights: Floats,
    design: Floats,
    starts: Ints,
    work: Work,
    ratio: Floats,
    contrasts: Floats,
    effects: Floats,
    loadings: Floats,
    residual: Floats,
) -> None:
    """Each gene's effects (NaN if aliased), whitened contrasts, and residual sum of squares with its df."""
    last = len(design)
    factor, scale = np.empty((last + 1, last + 1)), np.empty(len(starts) - 1)
    whitened, left = np.empty(contrasts.shape), np.empty(contrasts.shape[1])
    for gene in range(values.shape[1]):
        n_obs, first = _load(values, weights, gene, design, starts, work)
        if gene == 0 or ratio[gene] != ratio[gene - 1]:
            first = 0
        rank = _eliminate_mixed(work, ratio[gene], first, scale, factor)
        residual[gene, 0], residual[gene, 1] = factor[last, last], n_obs - rank
        if first == 0:
            _whiten(factor, contrasts, whitened)
            for column in range(len(left)):
                left[column] = 0.0
                for row in range(len(contrasts)):
                    if factor[row, row] == 0:
                        unmatched = contrasts[row, column]
                        for earlier in range(row):
                            unmatched -= factor[row, earlier] * whitened[earlier, column]
                        left[column] += abs(unmatched)
        for row in range(last):
            effects[gene, row] = factor[last, row] if factor[row, row] > 0 else np.nan
        for row in range(len(contrasts)):
            for column in range(len(left)):
                # A contrast that leans on an aliased column cannot be estimated.
                loadings[gene, column, row] = whitened[row, column] if left[column] < 1e-6 else np.nan


@kernel
def fill_strata(values: Floats, weights: Floats, design: Floats, starts: Ints, work: Work, out: Floats) -> None:
    """Residual SS and df within series, then between them, and the weight of a typical series."""
    _, means, within, lengths, totals, _ = work
    last = len(design)
    inner, plain = np.empty((last + 1, last + 1)), np.empty((last + 1, last + 1))
    whitened, no_scale, trace = np.empty(means.shape), np.empty(0), 0.0
    for gene in range(values.shape[1]):
        n_obs, first = _load(values, weights, gene, design, starts, work)
        inner_df = n_obs - _eliminate(within, means, no_scale, lengths, first, inner)
        plain_df = n_obs - _eliminate(within, means, totals, lengths, first, plain)
        for total in totals:
            inner_df -= total > 0
        if first == 0:
            _whiten(plain, means, whitened)
            trace = 0.0
            for series in range(len(totals)):
                trace += totals[series]
                for row in range(last):
                    trace -= (totals[series] * whitened[row, series]) ** 2
        out[0, gene], out[1, gene] = inner[last, last], inner_df
        out[2, gene], out[3, gene] = max(plain[last, last] - inner[last, last], 0.0), plain_df - inner_df
        out[4, gene] = trace / (plain_df - inner_df)


@kernel
def _concentration(departures: Floats, variances: Floats) -> float:
    """The largest share of one subject in the spread of the standardised departures."""
    count, total, squares, lowest, highest = 0, 0.0, 0.0, np.inf, -np.inf
    for person in range(len(departures)):
        if variances[person] > ALIASED:
            standard = departures[person] / np.sqrt(variances[person])
            count, total, squares = count + 1, total + standard, squares + standard**2
            lowest, highest = min(lowest, standard), max(highest, standard)
    mean = total / count
    return max(highest - mean, mean - lowest) ** 2 / (squares - total * mean)


@kernel
def _add_products(departures: Floats, variances: Floats, whitened: Floats, precision: float, sums: Floats) -> None:
    """Add the products of subjects' departures to `sums[0]`, and their null expectation to `sums[1]`."""
    for one in range(sums.shape[1]):
        for other in range(one + 1):
            if variances[one] > 0 and variances[other] > 0:
                shared = 0.0
                for row in range(len(whitened) - 1):
                    shared += whitened[row, one] * whitened[row, other]
                sums[0, one, other] += precision * departures[one] * departures[other]
                sums[1, one, other] += variances[one] if one == other else -shared


@kernel
def fill_amplitudes(
    values: Floats,
    weights: Floats,
    design: Floats,
    starts: Ints,
    work: Work,
    ratio: Floats,
    subject: Ints,
    direction: Floats,
    out: Floats,
    sums: Floats,
) -> None:
    """Give each subject its own amplitude of the curve `direction`, a unit vector of effects.

    Writes the SS and df that this takes from the residual within series, the leverage, the concentration
    and the sums of products. `projection.Amplitudes` says what those are.
    """
    centred, means, within, lengths, totals, weight = work
    last, n_samples = design.shape
    n_subjects = subject[-1] + 1
    mixed, inner, own = np.empty((3, last + 1, last + 1))
    products, whitened = np.empty((2, last + 1, n_subjects))
    scale, (sizes, removal, departures, variances) = np.empty(len(totals)), np.empty((4, n_subjects))
    coefficient, curve, no_scale = np.empty(last), np.empty(n_samples), np.empty(0)
    for gene in range(values.shape[1]):
        n_obs, first = _load(values, weights, gene, design, starts, work)
        _eliminate_mixed(work, ratio[gene], 0, scale, mixed)
        df = -_eliminate(within, means, no_scale, lengths, first, inner)
        within_df = n_obs + df
        for total in totals:
            within_df -= total > 0
        curve.fill(0.0)
        for row in range(direction.shape[1] - 1, -1, -1):
            left = direction[gene, row]
            for later in range(row + 1, direction.shape[1]):
                left -= mixed[later, row] * coefficient[later]
            coefficient[row] = left * mixed[row, row]
            for sample in range(n_samples):
                curve[sample] += coefficient[row] * centred[row, sample]
        products.fill(0.0)
        sizes.fill(0.0)
        for sample in range(n_samples):
            weighted = weight[sample] * curve[sample]
            sizes[subject[sample]] += weighted * curve[sample]
            for row in range(last + 1):
                products[row, subject[sample]] += weighted * centred[row, sample]
        _whiten(inner, products, whitened)
        greatest = 0.0
        for person in range(n_subjects):
            greatest = max(greatest, sizes[person])
        size, square, unabsorbed = 0.0, 0.0, 0.0
        for person in range(n_subjects):
            size += sizes[person]
            square += sizes[person] ** 2
            removal[person], variances[person] = 0.0, 0.0
            if sizes[person] > max(INFORMATIVE * greatest, ALIASED):
                removal[person], df = -1 / sizes[person], df + 1
                variances[person], departures[person] = sizes[person], products[last, person]
                for row in range(last):
                    variances[person] -= whitened[row, person] ** 2
                    departures[person] -= whitened[row, person] * inner[last, row]
                unabsorbed += variances[person]
        df += _eliminate_by_size(within, products, removal, lengths, own)
        rest = max(own[last, last], ROUNDING * lengths[last], 1e-9 * inner[last, last])
        out[0, gene], out[1, gene] = max(inner[last, last] - rest, 0.0), df
        out[2, gene], out[3, gene] = square / size * df / unabsorbed, _concentration(departures, variances)
        if within_df > 0:
            _add_products(departures, variances, whitened, within_df / inner[last, last], sums)
