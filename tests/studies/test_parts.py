import numpy as np
import pytest
from scipy import stats

from nextbest.diagnosis import DiagnosisModel, Regions
from nextbest.studies import claims, linear_top_two, touch
from nextbest.studies.questioning import EXACT, Exact


def test_the_interval_is_students():
    samples = np.random.default_rng(0).normal(size=7)
    assert claims.interval(samples) == pytest.approx(
        tuple(stats.ttest_1samp(samples, 0).confidence_interval())
    )


def test_a_comparison_holds_fails_or_stays_open():
    base = np.array([10.0, 50.0, 90.0, 30.0])
    samples = {"a": base, "worse": base + np.array([1, 1.1, 0.9, 1]), "mixed": base[::-1]}

    def verdict(*methods, factor=1.0):
        return claims.less("", "", samples, *methods, factor).verdict

    assert verdict("a", "worse") == "held"
    assert verdict("worse", "a") == verdict("a", "a") == "did not hold"
    assert verdict("a", ["worse", "mixed"]) == "too close to call"
    assert verdict("worse", ["mixed", "a"]) == "did not hold"
    assert verdict("a", "worse", factor=0.9) != "held"


def test_equal_methods_seldom_get_a_verdict():
    """5% are expected. More than 80 in 1,000 has a chance under 1 in 10,000."""
    gaps = np.random.default_rng(0).normal(size=(1_000, 5))
    assert 20 < sum(claims.within(each, high=0) != "too close to call" for each in gaps) <= 80


def test_no_errors_in_few_runs_prove_nothing():
    assert claims.rarer(np.zeros(100), 0.01) == "too close to call"
    assert claims.rarer(np.zeros(400), 0.01) == "held"
    assert claims.rarer(np.arange(100) < 10, 0.01) == "did not hold"


def test_exponents_average_to_the_fitted_slope():
    rounds = np.array([10, 100, 300, 5_000])
    regrets = rounds**0.6 * np.random.default_rng(0).uniform(0.5, 1.5, (9, 4))
    slope = np.polyfit(np.log(rounds), np.log(regrets.mean(axis=0)), 1)[0]
    assert claims.exponents(rounds, regrets).mean() == pytest.approx(slope)


@pytest.mark.parametrize("method", EXACT)
def test_every_method_stops_once_one_decision_suits_all(method):
    """Four causes, whose number is told by two tests. The first alone settles the decision."""
    answers = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = DiagnosisModel.from_arrays(1.0 * answers)
    halves = Regions.from_matrix([[1, 0], [1, 0], [0, 1], [0, 1]])
    for regions, needed in ((halves, 1), (Regions.from_matrix(np.eye(4)), 2)):
        exact = Exact(model, answers, regions, 0)
        assert [exact.questions(method, cause) for cause in range(4)] == [needed] * 4
    shared = Regions.from_matrix([[1, 1], [1, 0], [1, 0], [1, 1]])
    assert Exact(model, answers, shared, 0).questions(method, 0) == 0


def test_a_move_meets_the_box_where_geometry_says():
    poses = np.array([[0, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, np.pi / 2], [0, 0, 16, 0]], float)
    found = touch.contact(poses, np.array([-50.0, 0, 0]), np.array([1.0, 0, 0]))
    assert found == pytest.approx([32, 34, 25, np.inf])


def test_the_best_design_without_structure_is_the_known_one():
    """For Gaussian means (1, 0, 0, 0, 0), it gives the best a third, and T is 18."""
    designs = np.array([[2, 1, 1, 1, 1], [1.2] * 5]) / 6
    found = linear_top_two.efficiency(np.eye(5), np.eye(5), np.eye(5)[0], designs)
    assert found == pytest.approx([1, 18 / 20], abs=1e-4)
