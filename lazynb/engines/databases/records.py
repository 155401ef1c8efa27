"""The record of a database that more than one library connects to."""

from dataclasses import dataclass

from lazynb.base.libraries import is_a
from lazynb.engines.sql.session import Database


@dataclass(frozen=True)
class DatabaseWithDrivers(Database):
    """Its `module` takes the connections of other drivers too."""

    others: tuple[tuple[str, str], ...] = ()  # each one's module and class

    def recognises(self, origin: object) -> bool:
        return super().recognises(origin) or any(is_a(origin, *other) for other in self.others)


def drivers_of(database: Database) -> list[str]:
    """The packages whose connections a database takes."""
    others = database.others if isinstance(database, DatabaseWithDrivers) else ()
    modules = [database.driver, *(module for module, _ in others)]
    return list(dict.fromkeys(module.partition(".")[0] for module in modules))
