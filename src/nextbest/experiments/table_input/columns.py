"""Which column of a table plays which role."""

import re

import msgspec

from nextbest.core.errors import InputError, listing
from nextbest.tables import Table
from nextbest.tables.table import title_key

_SPELLINGS = {
    "period": ("date", "day", "week", "month", "time", "timestamp"),
    "arm": ("variant", "variation", "version", "group", "treatment"),
    "visitors": ("users", "impressions", "sessions", "visits", "views", "trials", "count", "n"),
    "outcomes": (
        *("outcome", "sums", "sum", "successes", "conversions", "converted", "clicks", "clicked"),
        *("signups", "purchases", "orders", "revenue", "reward", "value"),
    ),
    "squares": (),
    "guardrail": (),
    "share": ("shares",),
    "user": ("user id", "userid", "visitor", "visitor id"),
}
# Patterns for `title_key` of a column name, tried only if no spelling above is present.
_FALLBACK_PATTERNS = {
    "arm": r"((experiment|test) )?(arm|variant|variation|group)( (name|id))?",
    "visitors": r"(total|unique|active) (users|visitors)",
    "outcomes": r"(total )?(conversions|revenue)( \(.*\))?|mean|ctr|cvr|(conversion )?rate\W*",
    "user": r"uid|(user pseudo|client|customer|account|player|anonymous|distinct) ?id",
}


class Columns(msgspec.Struct, frozen=True, kw_only=True):
    """A table's layout, where it is not detected. A column name of "" means "none"."""

    period: str | None = None
    arm: str | None = None
    visitors: str | None = None
    outcomes: str | None = None
    squares: str | None = None
    guardrail: str | None = None
    share: str | None = None
    user: str | None = None
    segments: tuple[str, ...] = ()
    """columns that divide visitors into disjoint groups, whose rows are summed"""
    cumulative: bool | None = None
    """whether each row holds the totals so far; by default the arithmetic decides"""
    outcome_format: str | None = None
    """whether the outcomes column holds a "sum", a "fraction" or a "percent" of the visitors"""
    independent: bool = False
    """confirms that sessions, views or the like were each randomised separately"""
    keep: tuple[str, ...] = ()
    """arms, periods or segments that are data, although they look like totals or placeholders"""


def get_expected_names(columns: Columns) -> list[str]:
    """List the column names that identify the header row."""
    declared = [name for role in _SPELLINGS if (name := getattr(columns, role))]
    return [*declared, *(name for role, names in _SPELLINGS.items() for name in (role, *names))]


def split_words(column_name: str) -> list[str]:
    """Split a name such as "pageViews" or "Conv. rate (%)" into lower-case words."""
    return re.findall(r"[^\W_]+", title_key(re.sub(r"([a-z])([A-Z])", r"\1 \2", column_name)))


class ColumnRoles:
    """Resolves roles such as "arm" to column names, from `Columns` or by spelling."""

    def __init__(self, table: Table, columns: Columns) -> None:
        self._table = table
        self._declared = {role: getattr(columns, role) for role in _SPELLINGS}
        declared_names = [*filter(None, self._declared.values()), *columns.segments]
        self._reserved = {table.find(name) for name in declared_names}

    def is_declared(self, role: str) -> bool:
        """Test whether the caller named the column for `role`, or stated that there is none."""
        return self._declared[role] is not None

    def find_column(self, role: str) -> str | None:
        """Return the name of the column for `role`, or None if there is none."""
        candidates = self._list_candidates(role)
        if len(candidates) > 1:
            raise InputError(
                f"{self._table.source}: the {role} could be in {listing(candidates)}: "
                f"name one with --{role}-column"
            )
        return next(iter(candidates), None)

    def require_column(self, role: str) -> str:
        """Return the name of the column for `role`, or raise InputError."""
        if column_name := self.find_column(role):
            return column_name
        raise InputError(
            f"{self._table.source} has no {role!r} column: name one of "
            f"{listing(self._table.columns)} with --{role}-column"
        )

    def list_unassigned_columns(self) -> list[str]:
        """List the columns of plain values that have no role."""
        assigned = {name for role in _SPELLINGS for name in self._list_candidates(role)}
        return [
            name
            for name, dtype in self._table.frame.schema.items()
            if name not in assigned and not dtype.is_nested() and not dtype.is_object()
        ]

    def _list_candidates(self, role: str) -> list[str]:
        table, declared = self._table, self._declared[role]
        if declared is not None:
            return [table.column(declared)] if declared else []
        if exact := table.find(role):
            return [exact]
        matches = [table.find(spelling) for spelling in _SPELLINGS[role]]
        names = [name for name in matches if name and name not in self._reserved]
        if names or role not in _FALLBACK_PATTERNS:
            return names
        pattern = re.compile(_FALLBACK_PATTERNS[role])
        names = [name for name in table.columns if pattern.fullmatch(title_key(name))]
        names = [name for name in names if name not in self._reserved]
        # Any identifier of a person reveals repeated users, so several are not ambiguous.
        return names[:1] if role == "user" else names
