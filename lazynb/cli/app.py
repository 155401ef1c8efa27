"""The program that the commands are added to."""

from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option, Typer

from lazynb.cli.flags import with_model

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"lazynb {version('lazynb')}")
        raise Exit


@app.callback()
def lazynb(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Naive Bayes on a table as it is now, with no training step.

    \b
    Example:
      lazynb predict penguins.csv --target species island=Biscoe body_mass_g=5000
    """


def command(function: Callable[..., None]) -> object:
    """Add a function as a command that has the model's flags."""
    return app.command()(with_model(function))
