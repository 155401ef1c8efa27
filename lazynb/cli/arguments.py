"""The arguments and flags that several commands have."""

from typing import Annotated, Literal

from typer import Argument, Option

_ROW_HELP = "The row. Leave out what is unknown."
_FORMAT_HELP = "By default the output's extension; else a table on a terminal, CSV in a pipe."
_ESCAPE_HELP = "In CSV, put an apostrophe before text that a spreadsheet would run."
_OUTPUT_HELP = "A .csv, .tsv, .jsonl, .parquet, .arrow or .xlsx file; else standard output."
_INPUT_HELP = "A file, glob, URL or database, or - for standard input."
_TEST_HELP = "Labelled rows to judge it on, in place of folds."
_CHART_HELP = "Which to --plot: roc, precision_recall, gains, confusion or reliability."
_RowsFormat = Literal["table", "json", "csv", "jsonl", "parquet", "arrow", "xlsx"]

Row = Annotated[list[str] | None, Argument(metavar="[NAME=VALUE]...", help=_ROW_HELP)]
Format = Annotated[Literal["table", "json", "csv"], Option("--format", "-f", help="How to print.")]
RowsFormat = Annotated[_RowsFormat | None, Option("--format", "-f", help=_FORMAT_HELP)]
Escape = Annotated[bool, Option("--escape-formulas/--no-escape-formulas", help=_ESCAPE_HELP)]
Plot = Annotated[str | None, Option(metavar="FILE", help="A chart: .png, .svg, .pdf or .html.")]
Chart = Annotated[str | None, Option(metavar="NAME", help=_CHART_HELP)]
Folds = Annotated[str, Option(metavar="N|loo|COLUMN", help="How to hold rows out.")]
Test = Annotated[str | None, Option("--test", "--input", "-i", metavar="ROWS", help=_TEST_HELP)]
Positive = Annotated[str | None, Option(metavar="LABEL", help="The class of interest.")]
Thresholds = Annotated[bool, Option("--thresholds", help="Print only the table of thresholds.")]
Toward = Annotated[str | None, Option(metavar="LABEL", help="Make the case for this class.")]
Prefix = Annotated[str, Option(metavar="TEXT", help="Goes before the names of the new columns.")]
MinProbability = Annotated[float, Option(metavar="P", help="Leave less likely predictions empty.")]
Input = Annotated[str | None, Option("--input", "-i", metavar="ROWS", help=_INPUT_HELP)]
Output = Annotated[str | None, Option("--output", "-o", metavar="FILE", help=_OUTPUT_HELP)]
Probabilities = Annotated[bool, Option("--probabilities", help="Add each p_LABEL.")]
Top = Annotated[int, Option(metavar="N", help="Add the N likeliest classes.")]
Reasons = Annotated[int, Option(metavar="N", help="Add the N strongest reasons.")]
