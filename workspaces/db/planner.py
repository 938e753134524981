"""Gives SQLite's query planner fixed statistics.

Left alone, it takes any indexed column to narrow a table down to ten rows. Every index here
starts with the workspace, so it would pick among them at random and scan whole tenants. Measured
statistics would be wrong in the same way right after a large import.
"""

from django.db import connection, transaction

_ROWS = 1_000_000
# These say by how much a column divides the rows. Any other is taken to single out a few.
_DIVIDES_BY = {
    "workspace_id": 2,
    "assistant_id": 2,
    "source": 2,
    "status": 4,
    "spec_hash": 20,
    "suite_run_id": 100,
    "lane_id": 100,
}
_FEW = 50_000


def describe_indexes(**_: object) -> None:
    if connection.vendor != "sqlite":
        return
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("ANALYZE sqlite_master")  # This creates the table of statistics.
        cursor.execute("DELETE FROM sqlite_stat1")
        cursor.execute("SELECT tbl_name, name, sql FROM sqlite_master WHERE type = 'index'")
        for table, index, sql in cursor.fetchall():
            cursor.execute("SELECT name FROM pragma_index_info(%s) ORDER BY seqno", [index])
            counts = [_ROWS // 100 if "IS NOT NULL" in (sql or "") else _ROWS]
            for (column,) in cursor.fetchall():
                divisor = _ROWS if column == "id" else _DIVIDES_BY.get(column, _FEW)
                counts.append(max(1, counts[-1] // divisor))
            cursor.execute(
                "INSERT INTO sqlite_stat1 VALUES (%s, %s, %s)",
                [table, index, " ".join(map(str, counts))],
            )
