"""The least correlation between a profile drawn from a leave-one-out envelope and its opposite.

Let m be the envelope's centred midline, d its half-width, A = sum m^2 and D = sum d^2. For signs s, with
u = sum s d, v = sum s d m and B = D - u^2 / T, the profiles m + s d and m - s d correlate at

    r = (A - B) / sqrt((A + B)^2 - 4 v^2).

u and v add over two halves of the times. Each half's sums are sorted, so a sum from the first half need only
meet the window of the second that could beat the best r so far. r is carried as r|r|, which needs no root.
"""

from dataclasses import dataclass

import numpy as np

from tsbridge._compile import kernel
from tsbridge._types import Bools, Floats, Ints

from .layout import Layout

MAX_EXACT_TIMES = 24
_FLAT = 1e-13


@dataclass(frozen=True)
class Envelope:
    """Times x genes: the mean without the largest replicate, that without the smallest, and their number."""

    lower: Floats
    upper: Floats
    count: Floats


def envelope(values: Floats, layout: Layout) -> Envelope:
    """A lone replicate is both means, and a time with no value is NaN."""
    lower, upper, count = np.empty((3, len(layout.times), values.shape[1]))
    _fill_envelope(np.ascontiguousarray(values), layout.time_index, lower, upper, count)
    return Envelope(lower, upper, count)


def least_correlation(band: Envelope) -> tuple[Floats, Bools]:
    """Each gene's score, and whether it is exact. If it is not, it is a certified lower bound.

    The score is NaN where some profile is constant, and so has no correlation.
    """
    exact = np.count_nonzero(band.upper > band.lower, axis=0) <= MAX_EXACT_TIMES
    score = attained_correlation(band, np.where(exact, MAX_EXACT_TIMES, 0))
    long = ~exact & ~np.isnan(score)
    if long.any():
        score[long] = _certified_bound(band.lower[:, long], band.upper[:, long])
    return score, exact


def attained_correlation(band: Envelope, n_searched: Ints) -> Floats:
    """The least correlation over the signs of `n_searched` times, with any others chosen greedily."""
    score = np.empty(len(n_searched))
    _fill_scores(band.lower, band.upper, n_searched, score)
    return score


def _certified_bound(lower: Floats, upper: Floats) -> Floats:
    """Every (u, v) lies under the polygon whose corners turn the signs to + in order of falling m.

    For a fixed v, r has no minimum inside a range of B, so an edge is bounded at the ends of its range.
    """
    n_times = np.count_nonzero(~np.isnan(lower), axis=0)
    middle = (upper + lower) / 2
    middle, half = np.nan_to_num([middle - np.nanmean(middle, axis=0), (upper - lower) / 2])
    a, d = np.sum(middle**2, axis=0), np.sum(half**2, axis=0)
    steps = np.take_along_axis(np.array([half, half * middle]), np.argsort(-middle, axis=0)[None], axis=1)
    u, v = 2 * np.cumsum(np.pad(steps, [(0, 0), (1, 0), (0, 0)]), axis=1) - steps.sum(axis=1, keepdims=True)
    nearest, farthest = np.clip(0, u[:-1], u[1:]), np.maximum(-u[:-1], u[1:])
    most, least = d - nearest**2 / n_times, np.maximum(d - farthest**2 / n_times, a)
    height = np.maximum(v[:-1], v[1:])
    ends = [(a - b) / np.sqrt(np.maximum((a + b) ** 2 - 4 * height**2, 1e-300)) for b in (most, least)]
    negative = np.where(height**2 < a * least, np.minimum(*ends), -1)
    return np.maximum(np.where(most > a, negative, (a - most) / (a + most)).min(axis=0), -1)


@kernel
def _fill_envelope(values: Floats, time_index: Ints, lower: Floats, upper: Floats, count: Floats) -> None:
    n_genes = values.shape[1]
    total = np.empty(n_genes)
    for time in range(len(count)):
        least, most, seen = lower[time], upper[time], count[time]
        for gene in range(n_genes):
            total[gene], least[gene], most[gene], seen[gene] = 0.0, np.inf, -np.inf, 0.0
        for sample in range(len(values)):
            if time_index[sample] == time:
                for gene in range(n_genes):
                    value = values[sample, gene]
                    total[gene] += 0.0 if np.isnan(value) else value
                    seen[gene] += 0.0 if np.isnan(value) else 1.0
                    least[gene] = value if value < least[gene] else least[gene]
                    most[gene] = value if value > most[gene] else most[gene]
        for gene in range(n_genes):
            lone = total[gene] if seen[gene] else np.nan
            low, high = (
                (total[gene] - most[gene]) / (seen[gene] - 1),
                (total[gene] - least[gene]) / (seen[gene] - 1),
            )
            least[gene], most[gene] = (low, high) if seen[gene] > 1 else (lone, lone)


@kernel
def _fill_scores(lower: Floats, upper: Floats, n_searched: Ints, score: Floats) -> None:
    steps = np.empty((2, len(lower)))
    sums = np.empty((4, 2, 1 << (MAX_EXACT_TIMES // 2)))
    for gene in range(len(score)):
        n_times, level, first = 0, 0.0, 0
        for time in range(len(lower)):
            if not np.isnan(lower[time, gene]):
                n_times, level, first = n_times + 1, level + lower[time, gene] + upper[time, gene], time
        level /= 2 * n_times
        a, d, n_signs, off_low, off_high = 0.0, 0.0, 0, 0.0, 0.0
        for time in range(len(lower)):
            low, high = lower[time, gene], upper[time, gene]
            if not np.isnan(low):
                # A constant profile would take one of the values at `first` at every time.
                off_low = max(off_low, min(abs(low - lower[first, gene]), abs(high - lower[first, gene])))
                off_high = max(off_high, min(abs(low - upper[first, gene]), abs(high - upper[first, gene])))
                middle, half = (low + high) / 2 - level, (high - low) / 2
                a, d = a + middle * middle, d + half * half
                steps[0, n_signs], steps[1, n_signs] = half, half * middle
                n_signs += half > 0
        if n_times == 0 or min(off_low, off_high) <= _FLAT * (abs(level) + np.sqrt(a + d)):
            score[gene] = np.nan
        else:
            best = _search(steps, n_signs, n_searched[gene], a, d, 1 / n_times, sums)
            score[gene] = np.copysign(np.sqrt(min(abs(best), 1.0)), best)


@kernel
def _search(steps: Floats, n_signs: int, n_searched: int, a: float, d: float, share: float, sums: Floats) -> float:
    """The least r|r|. `steps` holds each sign's part of u and of v, and `share` is 1 / T."""
    # With A >= D the least r is positive and wants u near 0. Otherwise it wants a large v, taken as positive.
    positive = a >= d
    n_fixed = min(max(n_signs - n_searched, 1 if positive else 0), n_signs)
    largest = 0
    for sign in range(n_signs):
        largest = sign if abs(steps[1, sign]) > abs(steps[1, largest]) else largest
    for part in range(2):
        steps[part, 0], steps[part, largest] = steps[part, largest], steps[part, 0]
    u, v, u_fixed, v_fixed = 0.0, 0.0, 0.0, 0.0
    pull_u, pull_v = a * share, (a - d) / (a + d)
    for sign in range(n_signs):
        slope = pull_u * u * steps[0, sign] + pull_v * v * steps[1, sign] if positive else -steps[1, sign]
        way = np.copysign(1.0, -slope)
        u, v = u + way * steps[0, sign], v + way * steps[1, sign]
        if sign < n_fixed:
            u_fixed, v_fixed = u, v
    b = d - share * u * u
    best = (a - b) * abs(a - b) / ((a + b) ** 2 - 4 * v * v)

    key, split = 0 if positive else 1, (n_fixed + n_signs) // 2
    left, right = _sort_sums(steps, n_fixed, split, key, sums, 0), _sort_sums(steps, split, n_signs, key, sums, 2)
    n_left, n_right = 1 << (split - n_fixed), 1 << (n_signs - split)
    reach = 0.0
    for sign in range(split, n_signs):
        reach += abs(steps[1 - key, sign])
    start = n_right // 2
    for turn in range(n_left):
        # The rows that are likely to be best come first, since they narrow the windows of the rest.
        row = n_left - 1 - ((turn + n_left // 2) & (n_left - 1) if positive else turn)
        u, v = u_fixed + sums[left, 0, row], v_fixed + sums[left, 1, row]
        if positive:
            width = _widest_u(best, a, d, share, max(abs(v) - reach, 0.0))
            low, high = -u - width, -u + width
        else:
            low, high = _least_v(best, a, d, share, abs(u), reach) - v, np.inf
        while start > 0 and sums[right, key, start - 1] >= low:
            start -= 1
        while start < n_right and sums[right, key, start] < low:
            start += 1
        column = start
        while column < n_right and sums[right, key, column] <= high:
            b = d - share * (u + sums[right, 0, column]) ** 2
            top, bottom = (a - b) * abs(a - b), (a + b) ** 2 - 4 * (v + sums[right, 1, column]) ** 2
            if top < best * bottom and bottom > 0:
                best = top / bottom
            column += 1
    return best


@kernel
def _widest_u(best: float, a: float, d: float, share: float, least_v: float) -> float:
    """No larger |u| can beat `best`, when A >= D."""
    room = best * ((a + d) ** 2 - 4 * least_v**2) - (a - d) ** 2
    return np.sqrt(room / (2 * share * (a - d + best * (a + d)))) if room > 0 else 0.0


@kernel
def _least_v(best: float, a: float, d: float, share: float, size_u: float, reach: float) -> float:
    """No smaller v can beat `best` with an |u| within `reach` of `size_u`, when A < D."""
    if best >= 0:
        return 0.0
    most, least = d - share * max(size_u - reach, 0.0) ** 2, max(d - share * (size_u + reach) ** 2, a)
    if most <= a:
        return np.inf
    needed = min((a + most) ** 2 + (a - most) ** 2 / best, (a + least) ** 2 + (a - least) ** 2 / best)
    return np.sqrt(max(needed, 0.0)) / 2


@kernel
def _sort_sums(steps: Floats, start: int, stop: int, key: int, sums: Floats, slot: int) -> int:
    """All signed sums of these steps, rising in part `key`. Returns which of `slot` and the next holds them.

    A new step merges two shifted copies of the list. The result is its own negative, so half is enough.
    """
    sums[slot, 0, 0], sums[slot, 1, 0], size = 0.0, 0.0, 1
    for sign in range(start, stop):
        way = np.copysign(1.0, steps[key, sign])
        step, other_step = way * steps[key, sign], way * steps[1 - key, sign]
        keys, others, new_keys, new_others = (
            sums[slot, key],
            sums[slot, 1 - key],
            sums[slot ^ 1, key],
            sums[slot ^ 1, 1 - key],
        )
        n_raised = 0
        for place in range(size):
            raised = keys[n_raised] + step < keys[place - n_raised] - step
            source, way = n_raised if raised else place - n_raised, 1.0 if raised else -1.0
            first, second = keys[source] + way * step, others[source] + way * other_step
            new_keys[place], new_keys[2 * size - 1 - place] = first, -first
            new_others[place], new_others[2 * size - 1 - place] = second, -second
            n_raised += raised
        slot, size = slot ^ 1, 2 * size
    return slot
