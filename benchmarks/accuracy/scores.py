"""Collects figures, and prints them as Markdown."""

from collections import defaultdict

from benchmarks.accuracy.replay import OURS


class Scores:
    """A cell lists each different value that the seeds gave."""

    def __init__(self) -> None:
        self._cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def add(self, row: str, value: object, method: str = OURS) -> None:
        if str(value) not in (values := self._cells[row][method]):
            values.append(str(value))

    def markdown(self) -> str:
        compared = {row: cells for row, cells in self._cells.items() if len(cells) > 1}
        alone = {row: cells for row, cells in self._cells.items() if len(cells) == 1}
        return "\n\n".join(_table(rows) for rows in (compared, alone) if rows)


def _table(rows: dict[str, dict[str, list[str]]]) -> str:
    methods = list(next(iter(rows.values())))
    lines = [["", *methods], ["---"] * (len(methods) + 1)]
    lines += [[row, *(" / ".join(cells[m]) for m in methods)] for row, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
