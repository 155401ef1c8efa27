"""Writes a Spark table with Spark's own writer, in one job."""

import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from functools import reduce
from typing import Any

import polars as pl
from pyspark.errors import PySparkException
from pyspark.sql import types as spark_types
from pyspark.sql.pandas.types import from_arrow_type

from lazynb.base.libraries import is_a
from lazynb.engines.databases.spark import SPARK, as_view, dtype_of, translated
from lazynb.engines.databases.writer import NOT_A_TABLE, Fitted, Found, Slot, Writer, parts_of

_SIGNED = {pl.UInt8: "smallint", pl.UInt16: "int", pl.UInt32: "bigint", pl.UInt64: "decimal(20,0)"}
_TRANSACTIONAL = ("delta", "iceberg")  # formats in which any write is one commit


class _Writer(Writer):
    def __init__(self, spark: Any) -> None:
        super().__init__(SPARK, _SIGNED)
        self._spark = spark

    def type_of(self, dtype: pl.DataType) -> str | None:
        if spelled := super().type_of(dtype):
            return spelled
        arrow = pl.Series(dtype=dtype).to_arrow(compat_level=pl.CompatLevel.oldest())
        try:
            return _spelled(from_arrow_type(arrow.type, prefer_timestamp_ntz=True))
        except PySparkException:
            return None

    def _details(self, name: str) -> dict[str, str]:
        """What DESCRIBE says below the columns."""
        described = [row[:2] for row in self._spark.sql(f"DESCRIBE EXTENDED {name}").collect()]
        return dict(described[len(self._spark.table(name).columns) :])

    def find(self, name: str) -> Found | None:
        # Asking outright would have pyspark log an error.
        if not self._spark.catalog.tableExists(name):
            return None
        details, frame = self._details(name), self._spark.table(name)
        if "VIEW" in details.get("Type", "VIEW"):
            return Found(name, frozenset(), obstacle=NOT_A_TABLE)
        obstacle = to_replacing = None
        if not _is_transactional(details):
            way_out = "Write to a new table, or to a Delta or Iceberg table"
            to_replacing = f"Spark would delete its files before it wrote the new ones. {way_out}"
            if details.keys() & {"# Partition Information", "Num Buckets"}:
                obstacle = f"Spark would add to its partitions or buckets one by one. {way_out}"
        slots = [_slot(field) for field in frame.schema.fields]
        return Found(name, frozenset(_behind(frame)), slots, obstacle, to_replacing)

    def has_schema(self, name: str) -> bool:
        schema = ".".join(map(SPARK.identifier, parts_of(name)[:-1]))
        return bool(self._spark.catalog.databaseExists(schema))

    def create(self, name: str, types: Mapping[str, str], rows: Fitted) -> None:
        fields = (spark_types.StructField(n, self._parsed(t)) for n, t in types.items())
        # The catalog learns of the table once its files are written.
        self._frame([*map(_slot, fields)], rows).write.saveAsTable(name, mode="error")

    def _parsed(self, spelled: str) -> Any:
        return self._spark.sql(f"SELECT CAST(NULL AS {spelled})").schema[0].dataType

    def fill(self, table: Found, rows: Fitted, replaces: bool) -> None:
        frame = self._frame(table.slots, rows)
        if not _is_transactional(self._details(table.name)):
            frame = frame.coalesce(1)  # one new file appears at once
        frame.write.option("maxRecordsPerFile", 0).insertInto(table.name, overwrite=replaces)

    def _frame(self, slots: Sequence[Slot], rows: Fitted) -> Any:
        """All the rows, which wait on the executors and not in the driver's memory."""
        parts = []
        for batch in rows(slots):
            columns = {f"c{i}": batch.get_column(slot.name) for i, slot in enumerate(slots)}
            arrow = pl.DataFrame(columns).to_arrow(compat_level=pl.CompatLevel.oldest())
            schema = spark_types.StructType()
            for field in arrow.schema:
                schema.add(field.name, from_arrow_type(field.type, prefer_timestamp_ntz=True))
            parts.append(self._spark.createDataFrame(arrow, schema).localCheckpoint())
        whole = reduce(lambda above, below: above.union(below), parts)
        typed = whole.selectExpr(*(f"CAST(c{i} AS {slot.type})" for i, slot in enumerate(slots)))
        return typed.toDF(*(slot.name for slot in slots))


def _is_transactional(details: Mapping[str, str]) -> bool:
    return details.get("Provider", "").lower() in _TRANSACTIONAL


def _spelled(spark_type: Any) -> str:
    """As `simpleString`, which would leave the names of a struct's fields unquoted."""
    if isinstance(spark_type, spark_types.StructType):
        fields = (f"{SPARK.identifier(f.name)}: {_spelled(f.dataType)}" for f in spark_type)
        return f"struct<{', '.join(fields)}>"
    if isinstance(spark_type, spark_types.ArrayType):
        return f"array<{_spelled(spark_type.elementType)}>"
    if isinstance(spark_type, spark_types.MapType):
        return f"map<{_spelled(spark_type.keyType)}, {_spelled(spark_type.valueType)}>"
    return str(spark_type.simpleString())


def _slot(field: Any) -> Slot:
    return Slot(field.name, _spelled(field.dataType), dtype_of(field.dataType))


def _behind(frame: Any) -> set[Hashable]:
    """The full names of the tables and views in its plan, and its files."""
    spark = frame.sparkSession
    with as_view(frame.selectExpr("TRUE AS kept")) as view:
        [(plan,)] = spark.sql(f"EXPLAIN EXTENDED SELECT * FROM {view}").collect()
    names = re.findall(r"SubqueryAlias (\S+\.\S.*)", plan)
    return {*(name.lower() for name in names), *frame.inputFiles()}


def tables_read(table: Any) -> set[Hashable]:
    """What its plan reads."""
    return _behind(table.session.spark.sql(f"SELECT * FROM {table.relation.source}"))


def declared_types(table: Any) -> dict[str, str]:
    """Those of a table, view, query or frame."""
    fields = table.session.spark.sql(f"SELECT * FROM {table.whole}").schema.fields
    typed = zip(table.names, fields, strict=False)
    return {n: _spelled(f.dataType) for n, f in typed if f.dataType != spark_types.NullType()}


def open_connection(source: Any, cleanup: ExitStack) -> Writer:
    """A writer on a session, or on a DataFrame's."""
    cleanup.enter_context(translated())
    return _Writer(source.sparkSession if is_a(source, "pyspark.sql", "DataFrame") else source)
