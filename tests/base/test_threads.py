"""Work that is shared out among threads ends as it would on one."""

import time

import pytest

from lazynb.base.threads import thread_map


def test_results_keep_their_order():
    assert thread_map(lambda n: time.sleep(n % 3 / 1_000) or -n, range(40)) == [*range(0, -40, -1)]


@pytest.mark.parametrize("error", [IndexError, KeyboardInterrupt])
def test_a_failure_stops_the_rest(error):
    begun = []

    def work(n):
        begun.append(n)
        time.sleep(0.002)
        if n >= 3:
            raise error

    with pytest.raises(error):
        thread_map(work, range(1_000))
    assert len(begun) < 500


def test_the_first_items_failure_is_raised_even_if_it_comes_last():
    def work(n):
        time.sleep(0.05 if n == 0 else 0)
        raise ValueError(n)

    with pytest.raises(ValueError, match="0"):
        thread_map(work, range(4))
