"""The one chooser of a table's roles, which every reader uses."""

import re
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from suffuse.errors import InputError, show_some
from suffuse.graph.ids import Ids
from suffuse.read.columns import Column, is_saved_index, named
from suffuse.read.roles.doubts import settled_column
from suffuse.read.roles.ids import id_column, likeness_to_ids
from suffuse.read.table import Table


class Roles:
    """The column of each role, which goes by the name of the option that would settle it.

    A role has the column that the user named. For the others, a reader asks in turn by their usual names, by the
    graph's ids, by their cells, or for the one that is left. No column has two roles, and a tie is refused.
    """

    def __init__(self, table: Table, **named_by_user: Column | None) -> None:
        self.table = table
        self._chosen: dict[str, int] = {}
        self._set_aside: set[int | None] = set()
        for option, column in named_by_user.items():
            self.give(option, table.locate(column, option))

    def __getitem__(self, option: str) -> int | None:
        return self._chosen.get(option)

    @property
    def free(self) -> list[int]:
        taken = {*self._chosen.values(), *self._set_aside}
        return [at for at in range(self.table.width) if at not in taken]

    @property
    def saved_indexes(self) -> list[int]:
        """The free columns in which pandas or R saved a frame's index."""
        header = self.table.header
        return [at for at in self.free if header and is_saved_index(header[at]) and (header[at] or not at)]

    def columns(self, *options: str) -> list[int]:
        """The columns of those of these roles that have one."""
        return [self._chosen[each] for each in options if each in self._chosen]

    def give(self, option: str, position: int | None) -> None:
        """Give a role its column, unless it has one."""
        if position is None or option in self._chosen:
            return
        for other in (each for each, at in self._chosen.items() if at == position):
            raise InputError(f"{self.table.origin}: `{other}` and `{option}` must be different columns.")
        self._chosen[option] = position

    def set_aside(self, positions: Iterable[int | None]) -> None:
        self._set_aside.update(positions)

    def tie(self, what: str, *options: str, advice: str = "") -> InputError:
        choices = " and ".join(f"`{each}`" for each in options)
        columns = show_some(self.table.header or range(1, self.table.width + 1), 30)
        return InputError(
            f"{self.table.origin}: {what}. Choose with {choices}, from columns {columns}.{advice}"
        )

    def by_name(self, option: str, names: Sequence[str], rivals: Sequence[str] = ()) -> None:
        """Take the earliest of the usual `names`. A second column that is named like one of the `rivals` is a tie."""
        if option in self._chosen:
            return
        self.give(option, self._named(names))
        if option in self._chosen and (rival := self._named(rivals)) is not None:
            both = " and ".join(map(self.table.describe, (self._chosen[option], rival)))
            raise self.tie(f"{both} could both be meant", option)

    def _named(self, names: Sequence[str]) -> int | None:
        return named(self.table.header, names, {*self._chosen.values(), *self._set_aside})

    def by_ids(
        self, option: str, ids: Ids, cells_of: Callable[[int], pl.Series], index: pl.Series | None = None
    ) -> None:
        """Take the column that holds the graph's ids. The role stays open if the `index` of a pandas frame does."""
        self.give(option, settled_column(self.table, option))
        if option not in self._chosen and self.free:
            self.give(option, id_column(self.table, self.free, cells_of, index, ids))

    def by_cells(self, *options: str) -> None:
        """Take the columns whose names and first cells are most like ids, in the table's order."""
        open_roles, free = [each for each in options if each not in self._chosen], self.free
        count = len(open_roles)
        if count and len(free) > count:
            likeness = likeness_to_ids(self.table, free, count)
            free = sorted(likeness, key=likeness.__getitem__, reverse=True)
            if self.table.header and likeness[free[count - 1]] == likeness[free[count]]:
                raise self.tie("several columns could hold the ids", *options)
        for option, position in zip(open_roles, sorted(free[:count]), strict=False):
            self.give(option, position)

    def by_elimination(self, option: str, what: str, advice: str = "") -> None:
        if option not in self._chosen and len(self.free) > 1:
            raise self.tie(f"several columns could hold the {what}", option, advice=advice)
        self.give(option, next(iter(self.free), None))


STATUSES = ("given", "predicted", "uncertain", "unreachable", "unfamiliar")
_OWN_COLUMNS = r"(predicted|confidence|status|low|high|probability_.*)(_\d+)?"


def status_column(table: Table) -> int | None:
    """Find the column in which an output of Suffuse tells the given answers from its own."""
    columns = (at for at, name in enumerate(table.header or ()) if re.fullmatch(r"status(_\d+)?", name))
    cells = ((at, table.sampled(at).drop_nulls()) for at in columns)
    return next((at for at, own in cells if len(own) and own.is_in(STATUSES).all()), None)


def own_output_columns(table: Table) -> list[int]:
    """Find the columns that `join` added to a table. They hold the labels of an earlier job."""
    names = table.header or [] if status_column(table) is not None else []
    first = next((at for at, name in enumerate(names) if name.startswith("predicted")), 0)
    return [at for at, name in enumerate(names) if at >= first and re.fullmatch(_OWN_COLUMNS, name)]
