"""The files in queries/ are current, and run as they stand."""

import re

import pytest
from pytest import approx

from lazynb import NaiveBayes
from queries.generate import DIALECTS, FEATURES, FOLDER, IN_FULL, SCHEMA, files


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
def test_they_are_current(dialect):
    written = {p.name: p.read_text(encoding="utf-8") for p in (FOLDER / dialect.name).iterdir()}
    assert written == files(dialect), "run make queries"


@pytest.mark.parametrize("database", [dialect.name for dialect in DIALECTS], indirect=True)
def test_they_run(database, penguins):
    table = penguins.select(*SCHEMA)
    database.load(table, "penguins")
    found = {
        p.stem: database.run(re.sub(r"^(--.*\n)+", "", p.read_text(encoding="utf-8")))
        for p in (FOLDER / database.name).iterdir()
    }
    sizes = {row[1]: row[2] for row in found["one_row"] if row[0] == 0}
    assert sizes == {"Adelie": 152, "Chinstrap": 68, "Gentoo": 124}
    if database.name != IN_FULL:
        return
    assert any(row[1:4] == ("Adelie", "dream", 56) for row in found["words"])
    assert any(row[1:4] == ("Gentoo", "Biscoe", 124) for row in found["whole_tables"])
    assert any(row[1:4] == ("male", "Gentoo", 61) for row in found["by_group"])
    wanted = NaiveBayes(table, "species", features=FEATURES).classify(table)
    assert found["view"] == [approx(row) for row in wanted.rows()]
