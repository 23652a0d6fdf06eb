"""Plans, and the rows that pyarrow's engine gives for them. SubstraitParityTest runs this.

`queries` prints the DDL and the SQL for Isthmus. `answers FOLDER` finds Isthmus's plans there, and
adds pyarrow's own, the input, and each plan's result.
"""

import datetime
import random
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.acero as acero
import pyarrow.compute as pc
import pyarrow.substrait as substrait

from flink_gpu import _wire

EPOCH = datetime.datetime(1970, 1, 1)
WORDS = ["", "a", "Abc", "  pad ", "banana", "grün", "x_y%", "12", "日本語"]
COLUMNS = {
    "k": ("VARCHAR", pa.string(), lambda r: r.choice("abcd")),
    "s": ("VARCHAR", pa.string(), lambda r: r.choice(WORDS)),
    "i": ("INTEGER", pa.int32(), lambda r: r.randint(-50, 50)),
    "l": ("BIGINT", pa.int64(), lambda r: r.randint(-(10**9), 10**9)),
    "d": ("DOUBLE", pa.float64(), lambda r: r.randint(-8000, 8000) / 8),
    "b": ("BOOLEAN", pa.bool_(), lambda r: r.random() < 0.5),
    "n": ("DECIMAL(10, 2)", pa.decimal128(10, 2), lambda r: Decimal(r.randint(-9999, 9999)) / 100),
    "dt": (
        "DATE",
        pa.date32(),
        lambda r: EPOCH.date() + datetime.timedelta(r.randint(-9999, 9999)),
    ),
    "ts": ("TIMESTAMP(6)", pa.timestamp("us"), lambda r: instant(r)),
    "z": (None, pa.timestamp("ms", "UTC"), lambda r: instant(r).replace(microsecond=0)),
    "f": (None, pa.float32(), lambda r: r.choice([0.5, -2.25, float("nan"), float("inf")])),
    "r": (None, pa.struct({"x": pa.int64(), "y": pa.string()}), lambda r: (r.randint(0, 9), "y")),
    "a": (None, pa.list_(pa.int32()), lambda r: [r.randint(0, 9) for _ in range(r.randint(0, 3))]),
}
k, s, i, big, d, b, n, dt, ts, z, f, r, a = map(pc.field, COLUMNS)


def instant(source):
    return EPOCH + datetime.timedelta(microseconds=source.randint(-(10**15), 10**15))


def cast(value, to):
    return value.cast(to, safe=False)


PROJECTIONS = {
    "arithmetic": [
        big + 1,
        big - big,
        big * big,
        big / 7,
        i * i,
        d / d,
        d * 2,
        f + f,
        n + n,
        n * n,
    ],
    "wrapping": [pc.multiply(pc.multiply(big, big), big), pc.power(i, 9), pc.negate(i), pc.abs(i)],
    "functions": [pc.sign(d), pc.sqrt(d), pc.exp(d / 100), pc.power(d, 2.0), pc.power(big, 0)],
    "comparisons": [i > 5, d <= 0.5, s == "a", s < "b", n >= Decimal("1.5"), f != f, b == b],
    "times": [ts > EPOCH, dt <= EPOCH.date(), z < pa.scalar(0, pa.timestamp("ms", "UTC"))],
    "logic": [b & (i > 0), b | (i > 0), ~b, big.is_null(), s.is_valid(), f.is_nan()],
    "choices": [
        pc.coalesce(big, 0),
        pc.case_when(pc.make_struct(i > 9, i > 0), "large", s, "small"),
        k.isin(["a", "c"]),
    ],
    "casts": [
        *(cast(i, to) for to in (pa.int8(), pa.float64(), pa.string(), pa.bool_())),
        *(cast(d, to) for to in (pa.int16(), pa.float32(), pa.decimal128(12, 3))),
        *(cast(b, to) for to in (pa.int32(), pa.string())),
        cast(ts, pa.date32()),
        cast(dt, pa.timestamp("ms")),
        cast(dt, pa.string()),
        cast(cast(big, pa.string()), pa.int64()),
    ],
    "nested": [pc.field("r", "x") + 1, r, a, z],
    "of_arrow": [
        *(part(ts) for part in (pc.year, pc.quarter, pc.month, pc.day, pc.day_of_year)),
        *(part(z) for part in (pc.hour, pc.minute, pc.second)),
        pc.xor(b, i > 0),
        pc.floor(d),
        pc.ceil(d),
        pc.ln(d),
        pc.utf8_upper(s),
        pc.utf8_length(s),
    ],
}
FILTERS = {"kleene": (i > 0) | ~b, "guarded": (pc.field("r", "x") > 2) & k.isin(["a", "b"])}

# pyarrow runs Isthmus's plan of each of these itself.
SAME_PLAN = {
    "all_columns": "SELECT * FROM t",
    "filter": "SELECT l, s FROM t WHERE (i > 3 AND NOT b) OR (k = 'a' AND d IS NOT NULL)",
    "project": "SELECT l + i AS total, d * 2 - d / 4, -i, COALESCE(i, 0) FROM t WHERE l <> 0",
    "choice": "SELECT CASE WHEN i > 20 THEN l WHEN i > 0 THEN 1 ELSE 0 END FROM t",
    "subquery": "SELECT x + 1 FROM (SELECT i * 2 AS x FROM t WHERE i < 9) WHERE x BETWEEN 0 AND 9",
    "keys": "SELECT k, b, COUNT(*), COUNT(i), SUM(l), MIN(i), MAX(d), AVG(d) FROM t GROUP BY k, b",
    "having": "SELECT k, SUM(l * 2) FROM t WHERE i > 0 GROUP BY k HAVING COUNT(*) > 25",
    "no_keys": "SELECT COUNT(*), SUM(d) FROM t",
    "twice": "SELECT MAX(c), COUNT(*) FROM (SELECT i, COUNT(*) AS c FROM t GROUP BY i)",
}

# pyarrow cannot run these from a plan, so each has an equivalent pyarrow expression.
SAME_EXPRESSION = {
    "search": {
        "s LIKE '%an_na'": pc.match_like(s, "%an_na"),
        "POSITION('a' IN k)": pc.find_substring(k, "a") + 1,
        "REPLACE(s, 'a', 'oo')": pc.replace_substring(s, "a", "oo"),
    },
    "text": {
        "s || k": pc.binary_join_element_wise(s, k, ""),
        "SUBSTRING(s FROM 2 FOR 3)": pc.utf8_slice_codeunits(s, 1, 4),
        "TRIM(s)": pc.utf8_trim(s, " "),
        "TRIM(LEADING 'b' FROM s)": pc.utf8_ltrim(s, "b"),
        "LOWER(s)": pc.utf8_lower(s),
        "CHAR_LENGTH(s)": pc.utf8_length(s),
        "CAST(s AS VARCHAR(2))": pc.utf8_slice_codeunits(s, 0, 2),
    },
    "rounding": {
        "ROUND(d, 1)": pc.round(d, 1, "half_towards_infinity"),
        "ROUND(n, 1)": pc.round(n, 1, "half_towards_infinity"),
        "ROUND(i, -1)": pc.round(i, -1, "half_towards_infinity"),
        "FLOOR(d)": pc.floor(d),
        "MOD(i, 7)": i - i / 7 * 7,
        "n * n - n": n * n - n,
    },
    "nulls": {
        "NULLIF(i, 3)": pc.if_else(pc.coalesce(i == 3, False), pa.scalar(None, pa.int32()), i),
        "b IS NOT TRUE": ~pc.coalesce(b, False),
        "i IS DISTINCT FROM 3": pc.coalesce(i != 3, True),
        "i IN (1, 2, 3)": (i >= 1) & (i <= 3),
    },
    "calendar": {
        "EXTRACT(YEAR FROM ts)": pc.year(ts),
        "EXTRACT(MONTH FROM dt)": pc.month(dt),
        "EXTRACT(HOUR FROM ts)": pc.hour(ts),
        "ts + INTERVAL '36' HOUR": ts + datetime.timedelta(hours=36),
        "dt - INTERVAL '3' DAY": cast(cast(dt, pa.int32()) - 3, pa.date32()),
        "ts >= TIMESTAMP '1975-02-03 04:05:06'": ts >= datetime.datetime(1975, 2, 3, 4, 5, 6),
    },
}
SAME_AGGREGATE = {
    "COUNT(DISTINCT i)": (i, "count_distinct"),
    "SUM(l) FILTER (WHERE b)": (pc.if_else(b, big, pa.scalar(None, pa.int64())), "sum"),
    "SUM(n)": (n, "sum"),
    "MIN(ts)": (ts, "min"),
}


def queries():
    columns = ", ".join(f"{name} {sql}" for name, (sql, _, _) in COLUMNS.items() if sql)
    print(f"CREATE TABLE t ({columns})")
    selects = {name: f"SELECT {', '.join(each)} FROM t" for name, each in SAME_EXPRESSION.items()}
    selects["measures"] = f"SELECT k, {', '.join(SAME_AGGREGATE)} FROM t GROUP BY k"
    for name, sql in (SAME_PLAN | selects).items():
        print(name, sql)


def rows():
    source = random.Random(9)
    return pa.table(
        {
            name: pa.array(
                [None if source.random() < 0.1 else make(source) for _ in range(300)], to
            )
            for name, (_, to, make) in COLUMNS.items()
        }
    )


def run(table, node, options):
    source = acero.Declaration("table_source", acero.TableSourceNodeOptions(table))
    return acero.Declaration(node, options, [source]).to_table(use_threads=False)


def project(table, expressions):
    names = [f"c{index}" for index in range(len(expressions))]
    return run(table, "project", acero.ProjectNodeOptions(list(expressions), names))


def with_uris(plan):
    """pyarrow knows extensions only by the URIs that URNs have replaced."""
    home = b"https://github.com/substrait-io/substrait/blob/main/extensions/"
    parts = []
    for part in _wire.fields(plan):
        if part.number == 8:
            file = _wire.values(part.value, 2)[0].split(b":")[-1] + b".yaml"
            parts.append(_wire.field(1, _wire.without(part.value, 2) + _wire.field(2, home + file)))
        elif part.number == 2:
            function = _wire.values(part.value, 3)[0]
            anchor = next(each.whole[1:] for each in _wire.fields(function) if each.number == 4)
            parts.append(_wire.field(2, _wire.field(3, function + b"\x08" + anchor)))
        else:
            parts.append(part.whole)
    return b"".join(parts)


def answers(folder):
    table = rows()

    def save(name, result):
        with pa.ipc.new_stream(folder / f"{name}.arrows", result.schema) as file:
            file.write(pa.record_batch([c.combine_chunks() for c in result.columns], result.schema))

    def serialize(name, expressions):
        names = [f"c{index}" for index in range(len(expressions))]
        plan = substrait.serialize_expressions(
            expressions, names, table.schema, allow_arrow_extensions=name.endswith("of_arrow")
        )
        (folder / f"{name}.plan").write_bytes(plan)
        return list(substrait.deserialize_expressions(plan).expressions.values())

    def provide(_, schema):
        return table.select([name.lower() for name in schema.names]).rename_columns(schema.names)

    save("input", table)
    for name, expressions in PROJECTIONS.items():
        save(f"pyarrow_{name}", project(table, serialize(f"pyarrow_{name}", expressions)))
    for name, condition in FILTERS.items():
        (read,) = serialize(f"filter_{name}", [condition])
        save(f"filter_{name}", run(table, "filter", acero.FilterNodeOptions(read)))
    for name in SAME_PLAN:
        plan = with_uris((folder / f"isthmus_{name}.plan").read_bytes())
        save(f"isthmus_{name}", substrait.run_query(plan, table_provider=provide).read_all())
    for name, expressions in SAME_EXPRESSION.items():
        save(f"isthmus_{name}", project(table, expressions.values()))
    measures = list(SAME_AGGREGATE.values())
    arguments = project(table, [k, *(argument for argument, _ in measures)])
    calls = [(f"c{at}", name) for at, (_, name) in enumerate(measures, 1)]
    save("isthmus_measures", arguments.group_by("c0").aggregate(calls))


if __name__ == "__main__":
    queries() if sys.argv[1] == "queries" else answers(Path(sys.argv[2]))
