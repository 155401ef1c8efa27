"""One command for each method of the library. Importing a module adds its commands."""

from lazynb.cli.app import app
from lazynb.cli.commands import asking, jobs, judging, views  # noqa: F401

__all__ = ["app"]
