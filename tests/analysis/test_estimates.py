import numpy as np
import pytest
from scipy import stats

from hyrs.analysis.estimates import FEWEST_CELLS, Interval, Tally, draw

CELLS = 600
GROUNDS = {
    "even": lambda rng: rng.poisson(5, CELLS),
    "clustered": lambda rng: rng.negative_binomial(0.2, 0.1, CELLS),
    "rare": lambda rng: rng.poisson(0.08, CELLS),
}
DETECTORS = {
    "good": lambda rng, y: rng.binomial(y, 0.9) + rng.poisson(0.1 * y.mean(), CELLS),
    "poor": lambda rng, y: rng.binomial(y, rng.beta(1, 2, CELLS)) + rng.permutation(y) // 2,
    "blind to crowds": lambda rng, y: rng.binomial(y, 0.9 / (1 + (y / 4) ** 2)),
    "unrelated": lambda rng, y: rng.permutation(y),
    "rarely wrong": lambda rng, y: y * (rng.random(CELLS) > 0.04),
}


def tally(detected, actual, checked, seed=0, area=None):
    area = np.ones(len(actual)) if area is None else area
    drawn = draw(detected[:, None], area, np.random.default_rng(seed))
    both = np.minimum(detected, actual)
    return Tally.of(drawn, np.array([detected, actual, both, both]), checked)


def held(intervals, truth):
    given = list(filter(None, intervals))
    assert len(given) > 50
    return np.mean([i.low - 1e-9 <= truth <= i.high + 1e-9 for i in given])


def width(interval):
    return interval.high - interval.low


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("ground", GROUNDS)
def test_intervals_hold_the_truth(ground, detector):
    rng = np.random.default_rng(7)
    actual = GROUNDS[ground](rng)
    detected = DETECTORS[detector](rng, actual)
    tallies = [tally(detected, actual, FEWEST_CELLS, seed) for seed in range(200)]
    right = np.minimum(detected, actual).sum()
    assert held([t.total() for t in tallies], actual.sum()) >= 0.9
    assert held([t.precision() for t in tallies], right / detected.sum()) >= 0.9
    assert held([t.recall() for t in tallies], right / actual.sum()) >= 0.9


def test_the_total_is_right_on_average_with_a_biased_detector_and_uneven_cells():
    rng = np.random.default_rng(0)
    area = rng.choice([0.1, 1], CELLS)
    actual = rng.poisson(area * rng.gamma(2, 2, CELLS))
    detected = rng.binomial(actual, 0.5) + rng.poisson(0.3, CELLS)
    values = [tally(detected, actual, 60, seed, area).total().value for seed in range(300)]
    assert np.mean(values) == pytest.approx(actual.sum(), rel=0.02)


def test_a_good_detector_narrows_the_interval():
    rng = np.random.default_rng(0)
    actual = GROUNDS["clustered"](rng)
    helped, plain = (
        np.mean([width(tally(detected, actual, 60, seed).total()) for seed in range(30)])
        for detected in (DETECTORS["good"](rng, actual), 0 * actual)
    )
    assert helped < plain / 2


def test_seeing_no_error_is_not_certainty():
    ones = np.ones(5000, int)
    perfect = tally(ones, ones, 30)
    assert perfect.total().low < 4600 < perfect.total().value == 5000 < 5300 < perfect.total().high
    exact = stats.binomtest(30, 30).proportion_ci().low
    assert perfect.precision().low == pytest.approx(exact, abs=0.03)
    assert perfect.recall().low < 0.95


def test_too_few_cells_or_too_few_that_hold_the_class_give_no_interval():
    ones, two = np.ones(100, int), np.r_[9, 9, np.zeros(98, int)]
    for few in (tally(ones, ones, FEWEST_CELLS - 1), tally(two, two, 90), tally(ones, ones, 0)):
        assert few.total() is few.recall() is few.cells_to_halve() is None
    assert tally(ones, ones, FEWEST_CELLS).total()


def test_checking_every_cell_gives_the_exact_figures():
    whole = tally(np.array([3, 1, 0]), np.array([2, 1, 3]), 3)
    assert whole.total() == Interval(6, 6, 6)
    assert whole.precision() == Interval(0.75, 0.75, 0.75)
    assert whole.recall() == Interval(0.5, 0.5, 0.5)
    assert whole.cells_to_halve() is None
    assert tally(np.zeros(3, int), np.zeros(3, int), 3).total() == Interval(0, 0, 0)


def test_the_lower_limit_is_never_below_what_was_seen():
    rng = np.random.default_rng(1)
    actual = GROUNDS["clustered"](rng)
    for checked in (30, 300, 599):
        some = tally(rng.permutation(actual), actual, checked)
        assert some.actual.sum() <= some.total().low <= some.total().value <= some.total().high


@pytest.mark.parametrize("detector", ["good", "poor"])
def test_the_promised_cells_about_halve_the_interval(detector):
    rng = np.random.default_rng(0)
    actual = GROUNDS["even"](rng)
    detected, ratios = DETECTORS[detector](rng, actual), []
    for seed in range(40):
        first = tally(detected, actual, 30, seed)
        later = tally(detected, actual, 30 + first.cells_to_halve(), seed)
        ratios.append(width(later.total()) / width(first.total()))
    assert 0.42 < np.median(ratios) < 0.58
