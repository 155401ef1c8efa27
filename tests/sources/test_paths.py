"""Which files make up a table: every part counts once, and nothing else does."""

import deltalake
import polars as pl
import pytest

from lazynb import LazyNBError, NaiveBayes
from lazynb.base.paths import find_files
from tests.tables import labelled

PART = labelled(A=[1.0, 2.0], B=[8.0, 9.0])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def put(tmp_path):
    def write(*names, form="parquet"):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            getattr(PART, f"write_{form}")(tmp_path / name)

    return write


def parts_read(source):
    return len(NaiveBayes(source, "y").fill()) / len(PART)


@pytest.mark.parametrize("source", ["t", "t/*", "t/**"])
@pytest.mark.parametrize(
    ("form", "suffix"),
    [("parquet", "parquet"), ("csv", "csv"), ("ndjson", "jsonl"), ("ipc", "arrow")],
)
def test_parts_count_and_what_lies_beside_them_does_not(put, tmp_path, source, form, suffix):
    put(f"t/0.{suffix}", "t/000000_0", form=form)
    put(f"t/_temporary/0/1.{suffix}", f"t/.1.{suffix}", f"t/~$1.{suffix}", form=form)
    put(f"t/0.{suffix}.bak", form=form)
    for name in ("_SUCCESS", f"empty.{suffix}", "000001_0"):
        (tmp_path / "t" / name).touch()
    for name in ("README", "README.md", "LICENSE.txt", "load.py"):
        (tmp_path / "t" / name).write_text("Not, a\ntable\n")
    assert parts_read(source) == 2


def test_a_glob_skips_hidden_names_unless_it_spells_them(put):
    put("_raw/a/0.parquet", "_raw/_temporary/0.parquet", "_raw/_k=1/0.parquet", "_raw/_1.parquet")
    assert parts_read("_raw/**/*.parquet") == 2
    assert parts_read("_raw/_*.parquet") == 1
    assert parts_read("_raw/**/**/0.parquet") == 2


def test_a_glob_reads_a_folder_that_is_named_as_a_part(put):
    put("t/jan.parquet", "t/feb.parquet/part-0.parquet", "t/old/0.parquet")
    assert parts_read("t/*.parquet") == parts_read("t/*") == 2


def test_a_linked_folder_counts_once(put, tmp_path):
    put("t/0.parquet", "elsewhere/1.parquet")
    for name, target in {"more": "elsewhere", "again": "elsewhere", "loop": "t"}.items():
        (tmp_path / "t" / name).symlink_to(tmp_path / target)
    assert parts_read("t") == 2


@pytest.mark.parametrize("name", ["feb.txt", "feb.csv.bz2", "feb.orc", "february", "feb.json"])
def test_a_file_that_may_be_a_part_is_named(put, name):
    put("t/jan.csv", f"t/{name}", form="csv")
    with pytest.raises(LazyNBError, match=f"t/{name}.*Use a glob"):
        parts_read("t")
    assert parts_read("t/*.csv") == 1


def test_a_part_that_cannot_be_read_is_named(put, tmp_path):
    put("t/0.parquet")
    (tmp_path / "t/about.txt").write_text("Sales")
    assert parts_read("t") == 1
    (tmp_path / "t/000000_0").write_bytes(b"ORC\0")
    with pytest.raises(LazyNBError, match="000000_0"):
        parts_read("t")
    (tmp_path / "t/000000_0").unlink()
    (tmp_path / "t/1.parquet").symlink_to("gone")
    with pytest.raises(LazyNBError, match=r"1\.parquet"):
        parts_read("t")


def test_a_glob_picks_any_extension(put):
    put("t/1.log", "t/2.log", form="csv")
    assert len(find_files("t/*.log").paths) == 2


def test_a_delta_table_is_read_only_through_its_log(tmp_path):
    PART.write_delta("lake/t", delta_write_options={"partition_by": "y"})
    deltalake.DeltaTable("lake/t").delete("x = 1")
    assert parts_read("lake/t") == parts_read(pl.scan_delta("lake/t")) == 0.75
    places = ["lake", "lake/t/y=A", "lake/t/*/*.parquet", "lake/**/*.parquet"]
    for source in [*places, *map(pl.scan_parquet, places[1:])]:
        with pytest.raises(LazyNBError, match=f"Delta table '{tmp_path}/lake/t'"):
            parts_read(source)


def test_a_scan_of_uncommitted_parts_is_refused(put):
    put("t/0.parquet", "t/_temporary/0.parquet")
    with pytest.raises(LazyNBError, match="not committed"):
        parts_read(pl.scan_parquet("t/**/*.parquet"))


@pytest.mark.parametrize("name", ["t/0.parquet", "t/2, or so.parquet"])
def test_a_change_to_any_file_of_a_scan_is_noticed(put, monkeypatch, name):
    from lazynb.engines.polars import table as polars

    put("t/0.parquet", "t/1.parquet", "t/2, or so.parquet", "t/3.parquet")
    count = polars.count_rows
    monkeypatch.setattr(polars, "count_rows", lambda *given: (count(*given), put(name))[0])
    with pytest.raises(LazyNBError, match="changed while"):
        NaiveBayes(pl.scan_parquet("t/*.parquet"), "y").predict({"x": 1})
