"""The reference is that of the code as it is."""

import lazynb
from scripts import api_reference


def test_the_page_is_current_and_whole():
    page = api_reference.page()
    assert api_reference.PAGE.read_text(encoding="utf-8") == page, "run make docs"
    assert [name for name in lazynb.__all__ if f"\n## {name}\n" not in page] == []
    methods = {*dir(lazynb.NaiveBayes), *dir(lazynb.Snapshot)}
    assert [m for m in methods if not m.startswith("_") and f"\n### {m}\n" not in page] == []
