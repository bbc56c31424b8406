from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot as plt

import tsbridge as tsb
from tests.helpers import make_adata
from tests.pl.conftest import assert_inside, texts
from tsbridge._adata.colours import GREY, SERIES, group_colours


@pytest.fixture(scope="module", params=[12, 40])
def adata(request):
    names = [f"compound {number:02} at 10 ng/ml" for number in range(request.param)]
    group, subject, time = (grid.ravel() for grid in np.meshgrid(names, list("abc"), [0.0, 1, 2], indexing="ij"))
    return make_adata(np.random.default_rng(0).normal(size=(len(time), 20)), time, group=group, subject=subject)


def assert_apart(artists):
    boxes = [artist.get_tightbbox() for artist in artists]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def assert_readable(ax):
    assert_inside(ax.figure)
    assert (ax.bbox.size / ax.figure.dpi > [2.5, 1]).all()


def test_no_two_groups_share_a_colour(adata):
    colours = list(group_colours(adata).values())
    assert tuple(colours[:8]) == SERIES
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in [*colours, GREY, "#FFFFFF"]])
    assert min(np.linalg.norm(one - other) for one, other in combinations(rgb, 2)) > 30


def test_visits_have_room_beside_their_key(adata):
    ax = tsb.pl.visits(adata)
    assert_readable(ax)
    assert_apart([ax.get_legend(), ax.images[0], *ax.get_yticklabels()])
    assert texts(ax.get_legend().texts) == list(group_colours(adata))


def test_the_key_of_the_samples_hides_nothing(adata):
    figure = tsb.pl.samples(adata)
    components, (key,) = figure.axes[0], figure.legends
    assert_readable(components)
    assert components.get_legend() is None
    assert_apart([key, *figure.axes])
    markers = [handle.get_marker() for handle in key.legend_handles]
    assert len(set(markers)) == {12: 12, 40: 1}[len(markers)]


@pytest.mark.parametrize("name", ["heatmap", "cell_types"])
def test_every_block_is_named_without_overlap(adata, name):
    if name == "heatmap":
        ax = tsb.pl.heatmap(adata, genes=["g0"])
    else:
        ax = tsb.pl.cell_types({"T": tsb.tl.contrasts(adata, copy=True)})
    assert_readable(ax)
    names = ax.child_axes[0].get_xticklabels()
    assert texts(names) == list(group_colours(adata))
    assert_apart(names)


def test_a_users_figure_keeps_its_size(adata):
    figure, (upper, lower) = plt.subplots(2, figsize=(12, 9))
    tsb.pl.visits(adata, ax=upper)
    tsb.pl.heatmap(adata, genes=["g0"], ax=lower)
    assert figure.get_size_inches().tolist() == [12, 9]
