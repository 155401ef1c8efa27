"""Optional libraries: recognised without being imported, and imported on first use."""

import sys
from importlib import import_module
from typing import Any

from lazynb.errors import LazyNBError


def is_a(value: object, module: str, *classes: str) -> bool:
    """As `isinstance`, for classes of a library that may not be imported."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, c) for c in classes))


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError:
        raise LazyNBError(
            f"This needs the {module} package. Install lazynb with its {extra!r} extra: "
            f'pip install ".[{extra}]" in a clone.'
        ) from None
