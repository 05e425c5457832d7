"""Working space that lasts between calls, so that a decision allocates nothing."""

from nextbest.bandits.auto import sparse
from nextbest.bandits.auto.board import COLUMNS, Board, new_board
from nextbest.bandits.auto.model import Scratch, new_scratch
from nextbest.bandits.auto.scoring import Space
from nextbest.bandits.hashing import BAD, Bags, new_bags, read_menu
from nextbest.bandits.inner import Direct
from nextbest.bandits.limits import FEATURES
from nextbest.core.kernels import Floats, Ints, bare_kernel

_SMALL = 2_048
_WHOLE = 2 * FEATURES.most + 2  # Room for any checked item with any checked context.


@bare_kernel
def _read(menu: bytes, bags: Bags, board: Board) -> tuple[int, int]:
    board.state[COLUMNS] = 0
    size = read_menu(menu, 0, bags)
    return size, 0 if size == BAD else bags.starts[size]


_READ = Direct(_read)


class Desk:
    """The last menu, already read, and room to score it and to learn. Nothing here is saved."""

    __slots__ = ("counted", "described", "lesson", "menu", "size", "space", "spare", "taken")

    space: Space
    lesson: Space
    counted: tuple[Ints, Floats, Floats]
    """for a menu without features: its keys, and room for two numbers each"""

    def __init__(self) -> None:
        self.menu, self.size, self.described = b"", BAD, False
        self.spare = 0  # The bytes of context that fit beside the menu.
        self.taken = 0  # The bytes of context and menu that fit in a lesson.
        self._furnish(new_bags(0), 0, 0)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy starts empty, since unused room holds whatever was in memory before."""
        return Desk, ()

    def lay(self, context: bytes, menu: bytes) -> None:
        """Read a menu, with room beside it for this context."""
        needed, self.menu = len(context) + len(menu), b""
        if not needed <= len(self.space[0].keys) - 2 <= 16 * needed + 2 * _SMALL:
            self._furnish(new_bags(needed + needed // 4 + _SMALL), 0, 0)
        bags, board, scratch = self.space
        self.size, cells = _READ.call(menu, bags, board)
        if cells >= len(board.keys) or self.size > len(scratch.scores):
            scratch = self._furnish(bags, 2 * cells, 2 * self.size)
        self.described, self.spare = cells > self.size, len(bags.keys) - len(menu) - 2
        if not self.described:
            self.counted = bags.keys[:cells], scratch.scores, scratch.widths
        self.menu = menu

    def _furnish(self, bags: Bags, features: int, candidates: int) -> Scratch:
        self.taken = 0  # A lesson must refresh the new board.
        scratch = new_scratch(min(len(bags.keys), _WHOLE), candidates, 0)
        self.space = bags, new_board(features), scratch
        return scratch

    def take(self, size: int) -> None:
        """Make room to learn from a request of this many bytes."""
        taken = max(2 * size, _SMALL)
        room = min(taken, _WHOLE)
        self.lesson = new_bags(room), self.space[1], new_scratch(room, 0, sparse.PAIRS + 3 * room)
        self.taken = taken

    def wipe(self) -> None:
        """Drop the copies of weights, after a change that they did not follow."""
        self.space[1].state[COLUMNS] = 0
