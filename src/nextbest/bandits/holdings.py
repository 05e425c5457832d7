"""The features that open asks hold. Asks often share their candidates, which are then kept once."""

import msgspec

from nextbest.bandits.packing import NOTHING, Request, decode, pack, repack
from nextbest.core import values


class Menu(msgspec.Struct, gc=False):
    """Packed candidates, and how many open asks hold them."""

    packed: bytes
    holders: int = 0


class Holdings:
    """`size` counts each different menu once, and the `usual` one, which is kept anyway, never.

    The `last` menu is held once more than by its asks, so that a run of asks with the same
    candidates only counts up and down.
    """

    __slots__ = ("_menus", "last", "size")

    def __init__(self, usual: bytes) -> None:
        self.last = Menu(usual, 2)
        self._menus = {usual: self.last}
        self.size = 0

    def turn_to(self, packed: bytes) -> Menu:
        """Make this the last menu."""
        menu = self._menus.get(packed)
        if menu is None:
            menu = self._menus[packed] = Menu(packed)
            self.size += len(packed)
        menu.holders += 1
        earlier, self.last = self.last, menu
        self.release(b"", earlier)
        return menu

    def release(self, context: bytes, menu: Menu) -> None:
        """Let go of a request."""
        self.size -= len(context)
        menu.holders -= 1
        if not menu.holders:
            del self._menus[menu.packed]
            self.size -= len(menu.packed)


class SavedRequests(msgspec.Struct):
    """Requests in order. Each has the menu at its place in `menus`."""

    contexts: list[bytes]
    places: list[int]
    menus: list[bytes]

    @classmethod
    def of(cls, requests: list[tuple[bytes, bytes]]) -> "SavedRequests":
        found: dict[bytes, int] = {}
        places = [found.setdefault(menu, len(found)) for _, menu in requests]
        return cls([context for context, _ in requests], places, list(found))

    def checked(self) -> list[Request]:
        """Requests that kernels may trust."""
        menus = [repack(Request(NOTHING, menu)).packed_menu for menu in self.menus]
        return [
            Request(
                pack(decode(context), [0]).packed_context,
                menus[values.whole("a menu", place, 0, len(menus) - 1)],
            )
            for context, place in zip(self.contexts, self.places, strict=True)
        ]
