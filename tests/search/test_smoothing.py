"""The model that tells noise from the effect of the parameters."""

from random import Random

from sweeplet.search import Float, Space
from sweeplet.search.smoothing import smooth

SPACE = Space([Float(name="x", low=0, high=1)])
POINTS = [{"x": n / 39} for n in range(40)]
TRUTH = [4 * (point["x"] - 0.5) ** 2 for point in POINTS]


def test_it_finds_the_noise_and_means_that_are_nearer_to_the_truth():
    rng = Random(0)
    found = smooth(SPACE, POINTS, [rng.gauss(loss, 0.2) for loss in TRUTH])
    assert 0.15 < found.noise < 0.27
    assert max(abs(mean - loss) for mean, loss in zip(found.means, TRUTH, strict=True)) < 0.25


def test_exact_results_show_almost_no_noise():
    assert smooth(SPACE, POINTS, TRUTH).noise < 0.01
