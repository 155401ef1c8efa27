"""The formats of a table's columns of text cells, each as the whole column decides it.

A format is guessed from the first rows, and checked while the table is read for counting. If the
rest disagrees, the call starts again with the true format. An ordinary file is so parsed once.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from lazynb.base.arrays import Index
from lazynb.base.local_times import day_form_of
from lazynb.base.missing import is_missing
from lazynb.base.numbers import decimal_mark
from lazynb.base.threads import thread_map
from lazynb.engines.table import CATEGORY_HINTS, TypeHint, WrongGuessError
from lazynb.errors import LazyNBError, short_repr
from lazynb.sources.parts import FloatColumns, Parts
from lazynb.sources.text.cell_counts import CellCounts, RowsOfCells
from lazynb.sources.text.cell_format import CellFormat
from lazynb.sources.text.inference import depends_on_counts, infer_format, text_format, typed_format
from lazynb.sources.text.options import FileContext, TextOptions

HEAD_ROWS = 2_000
_FEW_CELLS = 1_500  # different ones in the first rows, which suggest a few thousand in all
_FEWEST_TEXTS = 20  # different ones in the first rows, which no later numbers can outweigh


class ColumnFormats(FileContext):
    """With `quotes_text`, the files tell "1" from 1, so that a category in quotes stays text."""

    def __init__(self, parts: Parts, options: TextOptions, quotes_text: bool) -> None:
        self.parts, self.options, self._quotes_text = parts, options, quotes_text
        self.names = [name for name, dtype in parts.schema.items() if dtype == pl.String]
        self.head = next(parts.batches(list(parts.schema), HEAD_ROWS))
        self._is_short = len(self.head) < HEAD_ROWS
        self.in_memory = self.head if self._is_short else None  # all the rows
        self._hints: dict[str, TypeHint] = {}
        self._formats: dict[str, CellFormat] = {}
        self._guessed: set[str] = set()
        self._surveys: dict[str, CellCounts] = {}
        self._parsed: set[str] = set()  # as floats by the scan, from first row to last
        self._has_odd_floats = False

    def of(self, names: Iterable[str], hints: Mapping[str, TypeHint]) -> dict[str, CellFormat]:
        """The formats of those columns that hold cells. The first hint for a column stands."""
        names = [name for name in names if self.parts.schema[name] == pl.String]
        # Only text that proves to be prose changes: merging its spellings would alter its words.
        for name in self._formats.keys() & names:
            if hints.get(name) == "counts" != self._hints[name] and self._formats[name].is_text:
                self._hints[name] = "counts"
                self._formats[name] = text_format(self._rows(name), "counts", self, False)
        new = [name for name in dict.fromkeys(names) if name not in self._formats]
        for name in new:
            self._hints[name] = hints.get(name, "none")
            self._formats[name] = guess = self._infer(name)
            if not self._is_short and not self._is_prose(name):
                self._guessed.add(name)
                if guess.spellings is not None:
                    guess.spellings.misses = []
        self.settle(name for name in new if name in self._guessed and self._is_weak(name))
        return {name: self._formats[name] for name in names}

    def _rows(self, name: str) -> RowsOfCells:
        """The counts of the whole column if it has been surveyed, or else of its first rows."""
        if name in self._surveys:
            return self._surveys[name].rows()
        rows = Counter(self.head[name].to_list())
        del rows[None]
        return rows

    def _infer(self, name: str) -> CellFormat:
        hint, rows = self._hints[name], self._rows(name)
        is_sample = name in self._surveys and self._surveys[name].is_sample
        if self._quotes_text and hint in CATEGORY_HINTS:
            return text_format(rows, hint, self, is_sample)
        return infer_format(name, rows, hint, self, is_sample)

    def _is_prose(self, name: str) -> bool:
        if self._hints[name] != "counts" or not self._formats[name].is_text:
            return False
        cells = self.head[name].alias("").unique()
        return cells.str.contains(r"\p{L}{3} \p{L}|\p{L}{10}").sum() >= _FEWEST_TEXTS

    def _is_weak(self, name: str) -> bool:
        """Whether a guess would stop the call, or rests on nothing, before it could be checked."""
        guess = self._formats[name]
        needs_a_type = guess.is_text and self._hints[name] in ("number", "time")
        is_blank = all(cell is None or is_missing(cell) for cell in self.head[name])
        return bool(guess.problem) or guess.is_forced or needs_a_type or is_blank

    def settle(self, names: Iterable[str] | None = None) -> bool:
        """Replace guesses, by default all, with what the whole columns say. True if any differ."""
        pending = [n for n in ([*self._guessed] if names is None else names) if n in self._guessed]
        self._survey(pending)
        changed = False
        for name in pending:
            guess, final = self._formats[name], self._infer(name)
            self._guessed.discard(name)
            self._formats[name] = final
            changed |= final != guess
            if guess.spellings is not None:
                values = final.spellings.values if final.spellings else []
                changed |= guess.spellings.complete(values)
        return changed

    def settle_typed(self) -> bool:
        """As `settle`, for the guesses that could make a question about text fail."""
        return self.settle([name for name in self._guessed if not self._formats[name].is_text])

    def _survey(self, names: Iterable[str]) -> None:
        counts = {name: CellCounts() for name in names if name not in self._surveys}
        if counts and not self._is_short:
            for batch in self.cells(list(counts)):
                thread_map(lambda cells: counts[cells.name].add(cells), batch.get_columns())
            self._surveys |= counts

    def cells(self, names: Sequence[str], most: int | None = None) -> Iterator[pl.DataFrame]:
        """These columns as they are stored."""
        if self.in_memory is None:
            return self.parts.batches(names, most)
        return iter([pl.DataFrame({name: self.in_memory[name][:most] for name in names})])

    def values(self, names: list[str], most: int | None) -> Iterator[pl.DataFrame]:
        """These columns converted. Raises WrongGuessError if a format proves to be another."""
        self.of(names, {})
        checked = self._guesses_to_check(names) if most is None else set()
        # Numbers and times are checked cell by cell, but text and categories as a whole.
        counts = {
            name: CellCounts(counts_rows=depends_on_counts(self._rows(name)))
            for name in checked
            if self._formats[name].is_text or self._hints[name] in CATEGORY_HINTS
        }
        read = [*names, *checked.difference(names)]
        # Only a column that is being checked, or has passed, may make the call start again.
        parsable = {*checked, *self._parsed}.intersection(read).difference(counts)
        floats = self._plain_floats(parsable) if most is None else {}
        for batch in self._with_floats(read, floats) if floats else self.cells(read, most):
            columns = self._converted_batch(batch, counts)
            yield pl.DataFrame(dict(zip(names, columns, strict=False)))
        for name, counted in counts.items():
            if counted.counts_rows or not depends_on_counts(counted.rows()):
                self._surveys[name] = counted
        self._guessed -= checked.difference(counts)
        if self.settle(counts):
            raise WrongGuessError

    def _plain_floats(self, names: Iterable[str]) -> FloatColumns:
        """The columns that start with plain decimals, and with at most one mark among them."""
        are_tiny = all(part.is_tiny for part in self.parts.parts)
        if are_tiny or self._has_odd_floats or self.in_memory is not None:
            return {}
        floats = {}
        for name in self._formats.keys() & names:
            if self._formats[name] == CellFormat(pl.Float64(), "."):
                cells = self.head[name].alias("").drop_nulls()
                marks = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).unique()
                if len(marks) <= 1 and all(map(is_missing, marks)):
                    floats[name] = marks[0] if len(marks) else ""
        return floats

    def _with_floats(self, names: list[str], floats: FloatColumns) -> Iterator[pl.DataFrame]:
        try:
            yield from self.parts.with_floats(floats).batches(names)
        except pl.exceptions.ComputeError:
            # The read cannot go on as text, since a failing scan may have skipped earlier rows.
            self._has_odd_floats = True
            raise WrongGuessError from None
        self._parsed.update(floats)

    def converted(self, batch: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        """These columns of a batch of `cells`, once their formats are settled."""
        columns = self._converted_batch(pl.DataFrame({name: batch[name] for name in names}), {})
        return pl.DataFrame(dict(zip(names, columns, strict=True)))

    def _guesses_to_check(self, names: list[str]) -> set[str]:
        # A column that is taken for dates is left out of the model, but that guess counts too.
        dates = [n for n in self._guessed if self._formats[n].column(n).family == "time"]
        return self._guessed.intersection([*names, *dates])

    def _converted_batch(
        self, batch: pl.DataFrame, counts: dict[str, CellCounts]
    ) -> list[pl.Series | None]:
        """A doubt settles every guess, after which nothing is left to count."""

        def convert(cells: pl.Series) -> pl.Series | None:
            name, cells = cells.name, cells.alias("")
            is_cells = name in self._formats and cells.dtype == pl.String
            return self._converted(name, cells, counts.get(name)) if is_cells else cells

        while True:
            columns = thread_map(convert, batch.get_columns(), at_once=len(batch) > HEAD_ROWS)
            if all(column is not None for column in columns):
                return columns
            counts.clear()
            if self.settle():
                raise WrongGuessError

    def _converted(
        self, name: str, cells: pl.Series, counts: CellCounts | None
    ) -> pl.Series | None:
        """None if the cells put a guess in doubt."""
        form = self._formats[name]
        distinct = None if counts is None else counts.add(cells)
        if form.is_text and len(cells) > HEAD_ROWS and self._hints[name] != "counts":
            distinct = cells.unique() if distinct is None else distinct
            if form.keeps(distinct):
                return cells
            values = form.read(distinct)
            is_changed = values.ne_missing(distinct)
            if not is_changed.any():
                return cells
            return cells.replace(distinct.filter(is_changed), values.filter(is_changed))
        if form.is_text or len(cells) <= HEAD_ROWS or self.head[name].n_unique() > _FEW_CELLS:
            return self._read(name, cells)
        # Looking a cell up is several times faster than reading a date, a Boolean or a mark.
        distinct = cells.unique(maintain_order=True) if distinct is None else distinct
        read = self._read(name, distinct)
        return None if read is None else read.gather(Index(distinct).find(cells))

    def _read(self, name: str, cells: pl.Series) -> pl.Series | None:
        form = self._formats[name]
        values = form.read(cells)
        if name in self._guessed:
            return None if form.is_put_in_doubt(cells, values) else values
        if len(strays := form.strays(cells, values)) and self._hints[name] != "number":
            raise LazyNBError(
                f"Column {short_repr(name)} is {form.dtype}, but also holds "
                f"{short_repr(strays[0])}. Correct that cell, list it in missing (--missing), or "
                "name the column's kind (--kind)."
            )
        return values

    def _numbers(self, whole: bool) -> Iterator[tuple[RowsOfCells, CellFormat]]:
        """The cells and the format of each column of numbers."""
        file = FileContext(replace(self.options, decimal=None))
        if whole:
            self._survey(n for n in self.names if not self._starts_with_text(n, file))
        for name in self.names:
            rows = self._rows(name)
            form = typed_format(name, rows, "none", file)
            if form is not None and form.dtype.is_numeric():
                yield rows, form

    def _starts_with_text(self, name: str, file: FileContext) -> bool:
        rows = self._rows(name)
        return typed_format(name, rows, "none", file) is None and not all(map(is_missing, rows))

    def usual_decimal(self, default: str | None = None) -> str | None:
        """The mark that the file's numbers show, or else `default`, or else that of its kind."""
        usual = {part.usual_decimal for part in self.parts.parts}
        default = default or (usual.pop() if len(usual) == 1 else None)
        for whole in (False, True):
            marks = {decimal_mark(pl.Series(list(r)), f.unit) for r, f in self._numbers(whole)}
            marks.discard(None)
            if default in marks:
                break
        return marks.pop() if len(marks) == 1 else default

    def has_na_among_numbers(self) -> bool:
        return any(cell.strip() == "NA" for rows, _ in self._numbers(whole=True) for cell in rows)

    def first_decimal(self, name: str, unit: str) -> str | None:
        """The mark that a column's first cells show."""
        return decimal_mark(self.head[name].alias(""), unit)

    def own_decimal(self, name: str, unit: str) -> str | None:
        """The mark that a whole column shows."""
        self._survey([name])
        return decimal_mark(pl.Series(list(self._rows(name)), dtype=pl.String), unit)

    def own_day_form(self, name: str) -> str:
        """The form of dates that a whole column shows, if any."""
        self._survey([name])
        cells = [c for c in self._rows(name) if not is_missing(c, self.options.missing or ())]
        return day_form_of(pl.Series(cells, dtype=pl.String))
