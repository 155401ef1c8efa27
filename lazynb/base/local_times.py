"""Dates as spreadsheets write them around the world, which only a whole column can explain."""

import polars as pl

_DAY_FIRST = ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %B %Y", "%d-%B-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", "%B %d, %Y")
DAY_FORMS = (*_DAY_FIRST, *_MONTH_FIRST, "%Y/%m/%d", "%Y.%m.%d")
# A number above 12 shows which of the first two is the day.
SHOWS_ITS_DAY = r"^\s*((1[3-9]|[23]\d)[/.-]\d\d?|\d\d?[/.-](1[3-9]|[23]\d))[/.-]\d{4}"
_CLOCKS = ("%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p")
# The parser would take 24 for a year of the first century.
_HAS_A_YEAR = r"(^|[/. -])[1-9]\d{3}($|[/. ,T])"
_BEFORE_THE_CLOCK = r"[ T,]+(\d\d?:\d\d)"


def read_local_times(cells: pl.Series, day_form: str, dtype: pl.DataType) -> pl.Series:
    """The cells as dates, or as times without a zone. Null where one is not of this form."""
    text = cells.str.strip_chars()
    text = text.set(~text.str.contains(_HAS_A_YEAR).fill_null(True), None)
    forms = [day_form]
    if dtype != pl.Date:
        text = text.str.replace(_BEFORE_THE_CLOCK, " ${1}").str.replace("\u202f", " ", literal=True)
        forms = [*(f"{day_form} {clock}" for clock in _CLOCKS), day_form]
    return first_readings(text, forms, dtype)


def first_readings(text: pl.Series, forms: list[str], dtype: pl.DataType) -> pl.Series:
    """Each text as the first of the forms reads it, or null."""
    times = pl.Series(text.name, dtype=dtype).clear(len(text))
    for form in forms:
        if times.null_count() > text.null_count():
            times = times.fill_null(text.str.strptime(dtype, form, strict=False))  # type: ignore[arg-type]
    return times


def day_form_of(cells: pl.Series) -> str:
    """The form that reads all of these cells, if just one does. Otherwise an empty text."""

    def reads(some: pl.Series, form: str) -> bool:
        return not read_local_times(some, form, pl.Datetime("us")).has_nulls()

    forms = [form for form in DAY_FORMS if reads(cells[:1], form) and reads(cells, form)]
    return forms[0] if len(forms) == 1 else ""


def year_first(cells: pl.Series, day_form: str) -> pl.Series:
    """With the cells of this form written as 2024-01-31 12:00:00, and the others as they are."""
    if not day_form:
        return cells
    return read_local_times(cells, day_form, pl.Datetime("us")).cast(pl.String).fill_null(cells)
