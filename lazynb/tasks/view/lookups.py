"""The terms that depend on counts of values, all in one long table.

A value is a `term`, which numbers its lookup, a numeric `code` and a text `spelling`. Rows and
training rows are turned into such values alike, so one join serves any number of lookups.
"""

from collections.abc import Mapping, Sequence

from lazynb.base.sql_text import group_by, named, nested, select, window
from lazynb.bayes.kinds.sql_terms import SqlContext, SqlLookup
from lazynb.engines.sql.dialect import Dialect, Parameters
from lazynb.engines.sql.words import counted_words

VALUE = ["term", "code", "spelling"]
# A pack's columns are grouped together in one scan, if they have so few combinations.
_MOST_COMBINATIONS, _MOST_PACKS = 30_000, 4
# The other lookups share scans that give a row for each lookup, and pick its value by a CASE.
_MOST_IN_A_CASE = 32
_UNION = "\nUNION ALL\n"


class Lookups:
    """`derived` names the columns that rows and training rows must have for them."""

    def __init__(self, lookups: Sequence[SqlLookup], sql: SqlContext, dialect: Dialect) -> None:
        self.all, self.sql, self.dialect = dict(enumerate(lookups)), sql, dialect
        self.stratum = [*sql.keys, "label"]
        # The column that numbers the groups, alike in any table that has them all.
        self.group_id = {"group_id": f"dense_rank() {window([], sql.keys)}"} if sql.keys else {}
        self.derived = {
            f"{part}{term}": x
            for term, lookup in self.all.items()
            for part, x in (("code", lookup.key.code), ("spelling", lookup.key.spelling))
            if x is not None
        }

    def tables(self) -> dict[str, str]:
        """They end in `nb_terms`: the `log_p` of each class and each value that its group holds."""
        tables, selects = {}, []
        for at, formula in enumerate(dict.fromkeys(x.formula for x in self.all.values())):
            lookups = {term: x for term, x in self.all.items() if x.formula is formula}
            tables[f"nb_counts{at}"] = self._counts([*lookups])
            tables[name := f"nb_cells{at}"] = self._for_every_class(f"nb_counts{at}")
            constants = {
                constant: _by_term({term: x.constants[constant] for term, x in lookups.items()})
                for constant in next(iter(lookups.values())).constants
            }
            for step, columns in enumerate(filter(None, [constants, *formula(self.sql)]), 1):
                tables[f"nb_cells{at}_{step}"] = select(["*", *named(columns)], name)
                name = f"nb_cells{at}_{step}"
            weight = _by_term({term: x.weight for term, x in lookups.items()})
            amount = "log_p" if weight == "1" else f"{weight} * log_p"
            items = [*self.stratum, *self.group_id, *VALUE, f"{amount} AS amount"]
            selects.append(select(items, name))
        return tables | {"nb_terms": _UNION.join(selects)} if selects else {}

    def asked(self, source: str, keys: list[str]) -> str:
        """A SELECT of (keys, value, n): the values that the rows of a FROM item hold."""
        plain = [term for term, lookup in self.all.items() if lookup.words_of is None]
        parts = [self._unpivoted(terms, source, keys, "1e0") for terms in _in_cases(plain)]
        return self._known([*parts, *self._words([*self.all], source, keys, "1")], keys)

    def value(self, term: int) -> tuple[str, str]:
        """A lookup's code and spelling, from the `derived` columns or from one `word`."""
        lookup = self.all[term]
        code = f"CAST({f'code{term}' if lookup.key.code else 0} AS {self.dialect.double})"
        if lookup.words_of is not None:
            return code, "word"
        return code, f"spelling{term}" if lookup.key.spelling else self.dialect.word("-")

    def _counts(self, terms: list[int]) -> str:
        stratum, weight = self.stratum, "weight" if self.sql.is_weighted else "1e0"
        packs = self._packs([term for term in terms if self.all[term].words_of is None])
        parts = []
        for pack in packs[:_MOST_PACKS]:
            held = [*stratum, *(f"{part}{term}" for term in pack for part in VALUE[1:])]
            held = [column for column in held if column in stratum or column in self.derived]
            counted = select([*held, f"{self.sql.count()} AS n"], "nb_training", (), group_by(held))
            parts.append(self._unpivoted(pack, nested(counted, "pack"), stratum, "n"))
        for others in _in_cases([term for pack in packs[_MOST_PACKS:] for term in pack]):
            parts.append(self._unpivoted(others, "nb_training", stratum, weight))
        parts += self._words(terms, "nb_training", stratum, weight)
        # Grouped last, so that MySQL stores these columns, and can index them for a join.
        keys = [*stratum, *VALUE]
        items = [*keys, f"CAST(sum(known.n) AS {self.dialect.double}) AS n"]
        return select(items, nested(self._known(parts, stratum), "known"), tail=group_by(keys))

    def _packs(self, terms: list[int]) -> list[list[int]]:
        packs: list[list[int]] = []
        combinations = float("inf")
        for term in sorted(terms, key=lambda term: self.all[term].levels):
            levels = self.all[term].levels + 1
            if combinations * levels > _MOST_COMBINATIONS:
                packs.append([])
                combinations = len(self.sql.grid.label)
            packs[-1].append(term)
            combinations *= levels
        return packs

    def _unpivoted(self, terms: list[int], source: str, keys: list[str], n: str) -> str:
        """A row for each of the source's rows and each of these lookups."""
        codes, spellings = ({term: self.value(term)[at] for term in terms} for at in (0, 1))
        numbers = " UNION ALL ".join(
            [f"SELECT {terms[0]} AS term", *(f"SELECT {t}" for t in terms[1:])]
        )
        items = {"term": "term", "code": _by_term(codes), "spelling": _by_term(spellings), "n": n}
        return select([*keys, *named(items)], f"{source}\nCROSS JOIN ({numbers}) AS lookups")

    def _words(self, terms: list[int], source: str, keys: list[str], n: str) -> list[str]:
        parts, dialect = [], self.dialect
        for term in terms:
            if (feature := self.all[term].words_of) is not None:
                x, literal = self.sql.aliases[feature.name], Parameters(dialect, inline=True)
                texts = select([*keys, f"{n} AS n", f"{x} AS piece"], source, [f"{x} IS NOT NULL"])
                words = counted_words(
                    dialect, nested(texts, "texts"), keys, feature.column, literal
                )
                items = dict(zip(VALUE, [str(term), *self.value(term)], strict=True))
                items["n"] = f"CAST(w.n AS {dialect.double})"
                parts.append(select([*keys, *named(items)], nested(words, "w")))
        return parts

    def _known(self, parts: list[str], keys: list[str]) -> str:
        """The parts together, without missing values."""
        spelling = self.dialect.join_key.format("parts.spelling")
        items = [*keys, "term", "code", f"{spelling} AS spelling", "n"]
        known = ["parts.code IS NOT NULL", "parts.spelling IS NOT NULL"]
        return select(items, nested(_UNION.join(parts), "parts"), known)

    def _for_every_class(self, counts: str) -> str:
        """The columns that a `SqlFormula` starts from."""
        sql, held = self.sql, [*self.sql.keys, *VALUE]
        values = select([*held, "sum(n) AS value_n"], counts, tail=group_by(held))
        sizes = {"class_n": "n", "group_n": f"sum(n) {sql.each_group}"}
        sizes |= {"classes": f"count(*) {sql.each_group}", **self.group_id}
        classes = select([*self.stratum, *named(sizes)], "nb_classes")
        same = ["f.label = c.label", *(f"f.{part} = v.{part}" for part in VALUE)]
        source = (
            f"{nested(values, 'v')}\nJOIN {nested(classes, 'c')} ON {sql.same_group('v', 'c')}\n"
            f"LEFT JOIN {counts} AS f ON {sql.same_group('f', 'c', same)}"
        )
        items = {name: f"c.{name}" for name in [*self.stratum, *sizes]}
        items |= {name: f"v.{name}" for name in [*VALUE, "value_n"]}
        return select(named(items | {"n": "coalesce(f.n, 0)"}), source)


def _in_cases(terms: list[int]) -> list[list[int]]:
    return [terms[at : at + _MOST_IN_A_CASE] for at in range(0, len(terms), _MOST_IN_A_CASE)]


def _by_term(expressions: Mapping[int, str]) -> str:
    if len(different := {*expressions.values()}) == 1:
        return different.pop()
    cases = "".join(f"\n    WHEN term = {term} THEN {x}" for term, x in expressions.items())
    return f"CASE{cases}\n  END"
