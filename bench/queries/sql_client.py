"""Runs hand-written SQL on one kept connection: `sql_client.py DATABASE`, with a PostgreSQL URL or a SQLite file.

Each line of input is SQL as a JSON string. Each line of output has its columns and rows, and the milliseconds that
the driver took to get them. Both drivers keep a statement prepared once they have seen it.
"""

import asyncio
import json
import sys
import time
from collections.abc import Iterable, Sequence

# It bundles the release of SQLite that Porthole does, and is installed only for the benchmark.
import apsw  # type: ignore[import-not-found]
import asyncpg


def answer(began: float, columns: Iterable[str], rows: Sequence[Iterable[object]]) -> None:
    ms = (time.perf_counter() - began) * 1e3
    print(
        json.dumps({"ms": ms, "columns": list(columns), "rows": [list(row) for row in rows]}, default=str), flush=True
    )


async def postgres(url: str) -> None:
    connection = await asyncpg.connect(url)
    for sql in map(json.loads, sys.stdin):
        began = time.perf_counter()
        rows = await connection.fetch(sql)
        answer(began, rows[0].keys() if rows else [], rows)


def sqlite(file: str) -> None:
    connection = apsw.Connection(file)
    for sql in map(json.loads, sys.stdin):
        began = time.perf_counter()
        cursor = connection.execute(sql)
        try:
            columns = [name for name, _ in cursor.get_description()]
        except apsw.ExecutionCompleteError:
            columns = []
        answer(began, columns, cursor.fetchall())


if sys.argv[1].startswith("postgres://"):
    asyncio.run(postgres(sys.argv[1]))
else:
    sqlite(sys.argv[1])
