"""Alternating timings, and the Markdown rows that report them."""

import statistics
import time


def medians(*calls, seconds=8.0, fewest=5):
    """Each call's median time and last result, after one run to warm up."""
    results = [call() for call in calls]
    times, started = [[] for _ in calls], time.perf_counter()
    while len(times[0]) < fewest or (
        time.perf_counter() - started < seconds and len(times[0]) < 500
    ):
        for number, call in enumerate(calls):
            before = time.perf_counter()
            results[number] = call()
            times[number].append(time.perf_counter() - before)
    return [statistics.median(taken) for taken in times], results


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
