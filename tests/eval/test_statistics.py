import pytest
from scipy import stats

from sentilare_eval.metrics.statistics import Summary, p_value, paired_p_value, summarize

pytestmark = pytest.mark.filterwarnings("error")


def test_the_deviation_is_the_samples():
    assert summarize([1.0, 2.0, 3.0]) == Summary(2.0, 1.0)
    assert summarize([0.5]) == Summary(0.5, None)


def test_the_test_is_welchs_and_two_sided():
    ours, baseline = [0.88, 0.87, 0.89, 0.885], [0.86, 0.83, 0.87]
    expected = stats.ttest_ind(ours, baseline, equal_var=False).pvalue
    assert p_value(ours, baseline) == pytest.approx(expected)
    assert p_value(baseline, ours) == pytest.approx(expected)


def test_a_test_needs_two_runs_a_side_and_some_spread():
    assert p_value([0.9], [0.1, 0.2]) is None
    assert p_value([0.9, 0.9], [0.1, 0.1]) is None
    assert p_value([0.9, 0.9, 0.9], [0.1, 0.11, 0.12]) < 0.01


@pytest.mark.parametrize("differences", [[], [0.1], [0.3 - 0.2, 0.8 - 0.7]])
def test_pairs_that_show_no_spread_have_no_test(differences):
    assert paired_p_value(differences) is None
