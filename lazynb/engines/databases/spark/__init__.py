"""Spark DataFrames and sessions. Aggregates run on the cluster as one Spark SQL statement.

pyspark is optional, so each function imports what it needs of it.
"""

import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from lazynb.base.columns import Column, family_of
from lazynb.base.libraries import is_a
from lazynb.base.paths import Files
from lazynb.engines.databases.records import DatabaseWithDrivers
from lazynb.engines.files import exactly, files_at, fingerprint
from lazynb.engines.sql.dialect import Dialect, text_literal
from lazynb.engines.sql.results import Batches, Schema, conformed
from lazynb.engines.sql.session import NoSuchTableError, Session
from lazynb.engines.sql.table import Selection, SqlTable
from lazynb.errors import LazyNBError, error_summary


def _text_literal(text: str) -> str:
    # Settings decide what an escape means, and variables are substituted even inside quotes.
    is_plain = not re.search(r"['\\$\x00-\x1f]", text)
    return text_literal(text) if is_plain else f"CAST(X'{text.encode().hex()}' AS STRING)"


SPARK = Dialect(
    "spark",
    text="STRING",
    seconds=(
        "CASE WHEN typeof({0}) = 'timestamp' THEN unix_micros(CAST({0} AS TIMESTAMP)) / 1e6 "
        "ELSE unix_date(CAST({0} AS DATE)) * 86400e0 + hour({0}) * 3600 + minute({0}) * 60 "
        "+ extract(SECOND FROM CAST({0} AS TIMESTAMP_NTZ)) END"
    ),
    month="month(date_from_unix_date(CAST(floor({0} / 86400) AS INT)))",
    now="unix_micros(current_timestamp()) / 1e6",
    utc_offset=(
        "timestampdiff(SECOND, convert_timezone('UTC', localtimestamp()), localtimestamp())"
    ),
    exact_text="CAST({0} AS STRING)",
    same="{0} <=> {1}",
    hash="shiftrightunsigned(xxhash64({0}), 2)",
    words="regexp_extract_all({0}, {1}, 0)",
    explode="explode({0})",
    pieces="split({0}, ' ')",
    count_if="count_if({0})",
    row_id="monotonically_increasing_id()",
    materialized="",
    quote="`",
    never_in_names=("\0", "${"),
    text_literal=_text_literal,
    count_distinct_is_slow=True,
    most_count_tables=4,
)
# Spark Connect's frames are DataFrames, but its session is no SparkSession.
_CONNECT = ("pyspark.sql.connect.session", "SparkSession")
DATABASE = DatabaseWithDrivers(
    SPARK, __name__, "pyspark.sql", ("DataFrame", "SparkSession"), others=(_CONNECT,)
)
_NO_SUCH_TABLE = ("TABLE_OR_VIEW_NOT_FOUND", "REQUIRES_SINGLE_PART_NAMESPACE")


def dtype_of(spark_type: Any) -> pl.DataType:
    """The polars type for one of Spark's."""
    import pyarrow as pa
    from pyspark.errors import PySparkException
    from pyspark.sql import types
    from pyspark.sql.pandas.types import to_arrow_type

    if isinstance(spark_type, types.StringType | types.VarcharType | types.CharType):
        return pl.String()
    try:
        return pl.Series(pa.array([], to_arrow_type(spark_type, timezone="UTC"))).dtype
    except PySparkException, pa.ArrowException, pl.exceptions.PolarsError:
        return pl.Unknown()


class _Session(Session):
    dialect = SPARK
    binds = False

    def __init__(self, spark: Any) -> None:
        self.spark = spark

    def describe(self, source: str) -> list[Column]:
        from pyspark.errors import AnalysisException

        try:
            fields = self.spark.sql(f"SELECT * FROM {source}").schema.fields
        except AnalysisException as error:
            if error.getCondition() in _NO_SUCH_TABLE:
                raise NoSuchTableError(error_summary(error)) from None
            raise
        typed = ((field, dtype_of(field.dataType)) for field in fields)
        return [Column(f.name, f.dataType.simpleString(), family_of(t), t) for f, t in typed]

    def tables(self) -> list[str]:
        return sorted(row.tableName for row in self.spark.sql("SHOW TABLES").collect())

    def batches(self, sql: str, values: list[Any], schema: Schema, small: bool) -> Batches:
        import pyarrow as pa

        frame = self.spark.sql(sql)
        if small:
            yield conformed(pl.DataFrame(frame.toArrow()), schema)
            return

        def packed(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:
                yield pa.record_batch({"batch": [batch.serialize().to_pybytes()]})

        # Batches cross to the driver one at a time, as Arrow, which keeps their types.
        empty = frame.limit(0).toArrow()
        parts = frame.mapInArrow(packed, "batch binary").toLocalIterator()
        batches = (pa.ipc.read_record_batch(pa.py_buffer(p.batch), empty.schema) for p in parts)
        for batch in chain([empty], batches):
            yield conformed(pl.DataFrame(batch), schema)


class _Table(SqlTable):
    """A DataFrame's columns go by position, since Spark SQL cannot spell every name."""

    session: _Session

    def __init__(self, session: Session, selection: Selection, names: Sequence[str] = ()) -> None:
        super().__init__(session, selection)
        self._list_files_anew()
        self._spelled = dict(zip(names or self.names, self.names, strict=False))
        self.names = list(self._spelled)
        self.described = {n: replace(self.described[self._spelled[n]], name=n) for n in self.names}

    def _list_files_anew(self) -> None:
        """Spark keeps the files that it first listed. The new list serves every pass."""
        from pyspark.errors import AnalysisException

        with as_view(self._frame().selectExpr("TRUE AS kept")) as view:
            try:
                self.session.spark.catalog.refreshTable(view)
            except AnalysisException as error:
                # Databricks' serverless compute refuses every command that concerns caches.
                if "NOT_SUPPORTED_WITH_SERVERLESS" not in str(error):
                    raise

    def reference(self, name: str) -> str:
        return super().reference(self._spelled[name])

    def _frame(self) -> Any:
        return self.session.spark.sql(f"SELECT * FROM {self.whole}")

    @cached_property
    def files(self) -> Sequence[Files]:  # type: ignore[override]
        frame = self._frame()
        paths = _local(frame.inputFiles())
        # Only the JVM knows the folders, which a new file would join; Spark Connect has none.
        if is_a(self.session.spark, *_CONNECT):
            return [*exactly(paths), *map(_beside, {Path(path).parent for path in paths})]
        return [*exactly(paths), *files_at(_local(_folders(frame)))]

    def file_state(self) -> object:
        files = sorted(self._frame().inputFiles())
        return files, [fingerprint(Path(path)) for path in _local(files)]


def _beside(folder: Path) -> Files:
    """Where a new file would join those of a folder, if Spark was given the folder."""
    root = next(above for above in (folder, *folder.parents) if "=" not in above.name)
    return Files(str(root / "*" if root == folder else root), [], "", root)


def _folders(frame: Any) -> list[str]:
    from py4j.protocol import Py4JError

    folders = []
    for leaf in _items(frame._jdf.queryExecution().analyzed().collectLeaves()):
        with suppress(Py4JError):  # it reads no files
            roots = _items(leaf.relation().location().rootPaths())
            folders += [root.toUri().toString() for root in roots]
    return folders


def _items(sequence: Any) -> list[Any]:
    return [sequence.apply(i) for i in range(sequence.size())]


def _local(uris: list[str]) -> list[str]:
    from urllib.request import url2pathname  # slow to import

    return [url2pathname(urlsplit(uri).path) for uri in uris if uri.startswith("file:")]


@contextmanager
def as_view(frame: Any) -> Iterator[str]:
    """A name by which SQL knows the frame, for a while."""
    view = f"lazynb_{uuid.uuid4().hex}"
    frame.createTempView(view)
    try:
        yield view
    finally:
        frame.sparkSession.catalog.dropTempView(view)


def _positional(frame: Any) -> Any:
    return frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))


@contextmanager
def translated() -> Iterator[None]:
    """Turns Spark's errors into ours."""
    from pyspark.errors import PySparkException

    try:
        yield
    except Exception as error:
        is_java = is_a(error, "py4j.protocol", "Py4JError")  # a Connect client may lack py4j
        if not (is_java or isinstance(error, PySparkException | ConnectionError)):
            raise
        # Ctrl-C cancels the job, whose failure then hides the interrupt.
        earlier: BaseException | None = error
        while (earlier := earlier and earlier.__context__) is not None:
            if isinstance(earlier, KeyboardInterrupt):
                raise earlier from None
        causes = re.findall("^Caused by: (.*)", str(error), re.MULTILINE)
        cause = causes[-1] if causes else error_summary(error).split(" at org.")[0]
        raise LazyNBError(f"Spark failed: {cause}.") from None


def open_connection(source: Any, selection: Selection, cleanup: ExitStack) -> SqlTable:
    """The table of a session, or a DataFrame as a view that `cleanup` drops."""
    cleanup.enter_context(translated())
    if not is_a(source, "pyspark.sql", "DataFrame"):
        return _Table(_Session(source), selection)
    selection.refuse_table("A Spark DataFrame is a table already: leave out table and query.")
    if len(set(source.columns)) < len(source.columns):
        raise LazyNBError("Two columns of the DataFrame have the same name. Rename one.")
    if isinstance(where := selection.where, str):
        frame = _positional(source.selectExpr("*", f"(\n{where}\n)"))
        where = f"c{len(source.columns)}"
    else:
        # Dropping a view uncaches any plan equal to it; with this column, none is.
        frame = _positional(source).selectExpr("*", "TRUE AS kept")
    session = _Session(source.sparkSession)
    session.names_its_table = False
    view = cleanup.enter_context(as_view(frame))
    return _Table(session, Selection(view, where=where), source.columns)


def with_columns(
    frame: Any, read: list[str], add: Callable[[pl.DataFrame], pl.DataFrame], added: pl.DataFrame
) -> Any:
    """`frame` with columns like `added`, which `add` computes on the executors from `read`."""
    import pyarrow as pa
    from pyspark.sql import types
    from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

    names = frame.columns
    positions = {name: names.index(name) for name in read}
    fields = [
        types.StructField(field.name, from_arrow_type(field.type, prefer_timestamp_ntz=True))
        for field in added.to_arrow(compat_level=pl.CompatLevel.oldest()).schema
    ]
    arrow_types = [to_arrow_type(field.dataType, timezone="UTC") for field in fields]
    inner = _positional(frame)

    def extend(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            rows = pl.DataFrame({name: pl.Series(batch.column(i)) for name, i in positions.items()})
            new = add(rows if positions else pl.DataFrame(height=len(batch)))
            arrays = [s.to_arrow().cast(t) for s, t in zip(new, arrow_types, strict=True)]
            yield pa.record_batch([*batch.columns, *arrays], [*batch.schema.names, *new.columns])

    schema = types.StructType([*inner.schema.fields, *fields])
    return inner.mapInArrow(extend, schema).toDF(*names, *added.columns)
