"""Watches one run of `classify`: stops it if it is strict, warns if not, and writes its summary."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lazynb.base.notices import Notices, recorded_warnings
from lazynb.base.options import check_flag
from lazynb.base.paths import Files, path_repr
from lazynb.base.remote.path import RemotePath
from lazynb.bayes.drift.meter import DriftMeter
from lazynb.bayes.drift.stability import Drift
from lazynb.bayes.encoded import EncodedRows
from lazynb.bayes.scorer import Estimate
from lazynb.errors import LazyNBError, comma_list, short_repr
from lazynb.reports.render import json_text
from lazynb.sinks.atomic import atomically
from lazynb.sinks.output import Output
from lazynb.tasks.drift import drift_table

_MOST_NAMED = 5
_SUMMARY_START = re.compile(rb'\{\n  "status": "(ok|failed)",\n  "error": ')
# Gross drift shows in a few rows, and looking at no more keeps a plain run as fast as ever.
_FEWEST_GLANCED, _MOST_GLANCED = 30, 1_000


@dataclass
class Watch:
    """Without `strict` or a `summary`, it only looks for gross drift, in a sample of the rows."""

    strict: bool = False
    summary: Output | None = None
    meter: DriftMeter | None = None
    may_write: bool = False  # the summary is known to replace nothing that the run reads
    _rows: int = 0
    _predictions: Counter[Any] = field(default_factory=Counter)
    _drifts: list[Drift] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        strict: bool,
        summary: str | os.PathLike[str] | None,
        output: object,
        storage_options: Mapping[str, Any] | None,
    ) -> Watch:
        """From the arguments of `classify`."""
        check_flag(strict, "strict")
        if summary is None:
            return cls(strict)
        file = Output.at(summary, "jsonl", storage_options=storage_options)
        if file.path is None or (isinstance(output, Output) and output.is_at(file.path)):
            raise LazyNBError("summary needs a file of its own.")
        return cls(strict, file)

    @property
    def is_thorough(self) -> bool:
        """Whether it measures the drift of every row and column."""
        return self.strict or self.summary is not None

    def refuse_replacing(self, read: Sequence[Files]) -> None:
        """Raise if the summary would replace or join these files."""
        path = self.summary and self.summary.path
        if path and any(files.would_read(path) for files in read):
            raise LazyNBError(
                f"The summary {path_repr(path)} would replace or join the files that are read. "
                "Write it somewhere else."
            )

    def count(self, added: pl.DataFrame) -> None:
        """Take in some rows' predictions."""
        if self.summary is not None:
            self._predictions.update(dict(added.to_series().alias("label").value_counts().rows()))

    def see(self, counted: Estimate, encoded: EncodedRows) -> None:
        """Take in some rows, which are predicted from this estimate."""
        self._rows += encoded.length
        if not self.is_thorough:
            if encoded.length < _FEWEST_GLANCED:
                return
            if not len(counted.statistics.size):
                keys = comma_list([column.name for column in counted.layout.by])
                encoded.notices.drifted = f"{keys} (it has none of their groups)"
                return
            step = -(-encoded.length // _MOST_GLANCED)
            encoded = encoded.taken(np.arange(0, encoded.length, step))
        self.meter = self.meter or DriftMeter(counted, self.is_thorough)
        self.meter.add(encoded)

    def check(self, notices: Notices) -> None:
        """Once all the rows have been seen: raise, or note what to warn of."""
        if self.strict and not self._rows:
            raise LazyNBError("There are no rows to classify, so a strict run writes nothing.")
        self._drifts = self.meter.drifts(notices.absent) if self.meter else []
        if self.strict and (serious := [drift for drift in self._drifts if drift.is_serious]):
            raise LazyNBError(
                f"The rows differ too much from the table for a strict run: {_listed(serious)}. "
                "Nothing was written. drift() (lazynb drift) shows every column."
            )
        gross = (d for d in self._drifts if d.is_gross or (d.is_serious and self.is_thorough))
        if named := [drift for drift in gross if drift.column not in notices.absent]:
            notices.drifted = _listed(named)

    @contextmanager
    def summarised(self) -> Iterator[None]:
        """Writes the summary of the run inside it, also if that fails."""
        with recorded_warnings() as warnings:
            try:
                yield
            except LazyNBError as error:
                self._write(warnings, str(error))
                raise
            self._write(warnings, None)

    def _write(self, warnings: list[str], error: str | None) -> None:
        if self.summary is None or self.summary.path is None:
            return
        # Even a run that could not open its tables must not leave an earlier "ok" standing.
        if not (self.may_write or _is_a_summary(self.summary.path)):
            return
        labelled = {label: rows for label, rows in self._predictions.items() if label is not None}
        summary = {
            "status": "ok" if error is None else "failed",
            "error": error,
            "rows": self._rows,
            "predictions": dict(sorted(labelled.items())),
            "no_prediction": self._predictions[None],
            "warnings": warnings,
            "drift": drift_table(self._drifts),
        }
        with atomically(self.summary.path) as file:
            file.write(f"{json_text(summary, indent=2)}\n".encode())


def _is_a_summary(path: Path | RemotePath) -> bool:
    with suppress(OSError, LazyNBError):
        if isinstance(path, RemotePath):
            return bool(_SUMMARY_START.match(path.read_bytes()))
        if path.is_file():
            with path.open("rb") as file:
                return bool(_SUMMARY_START.match(file.read(100)))
    return False


def _listed(drifts: list[Drift]) -> str:
    return comma_list(drifts, _MOST_NAMED, lambda d: f"{short_repr(d.column)} ({d.cause})")
