"""Turn packed contexts and candidates into bags of hashed features.

Requests are packed as MessagePack, which copies them at C speed. The kernels here walk those
bytes, so they must only be given what `packing` wrote. A feature's key is the FNV-1a hash of its
path, such as "user.age" or "user.country=se", and is the same in every process. An odd key is a
number, and an even one a category.
"""

from typing import NamedTuple

import numpy as np

from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.limits import CANDIDATES, FEATURES, NESTING
from nextbest.core.kernels import Floats, Ints, kernel
from nextbest.core.limits import NAME_LENGTH

BAD = -1  # Stands in for a position where the bytes hold something that is no feature.
_DEPTH, _FEATURES, _CANDIDATES = NESTING.most, FEATURES.most, CANDIDATES.most
_NAME_BYTES = NAME_LENGTH.most
_CONTEXT, _ITEM, _NAME = (np.uint64(0xCBF29CE484222325 + step) for step in range(3))
_PRIME, _SPREAD = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)
_TEXT, _INTEGER, _NUMBER, _NOTHING, _MAP, _LIST, _OTHER = range(7)
_DOT, _EQUALS, _MINUS, _ZERO, _SPACE, _A, _Z = b".=-0 AZ"
_LARGEST = 1e150  # Larger values are cut to this, so that no later sum overflows.


class Bags(NamedTuple):
    """A bag for each candidate, which starts with the key of its name, then one for the context."""

    keys: Ints
    values: Floats
    starts: Ints
    marks: Ints
    """where each candidate's name stands in the bytes"""
    stack: Ints


@kernel
def new_bags(size: int) -> Bags:
    """Room for whatever `size` bytes can hold."""
    room = size + 2
    whole = np.empty(3 * room + 4 * _DEPTH, np.int64)
    keys, starts, marks = whole[:room], whole[room : 2 * room], whole[2 * room : 3 * room]
    return Bags(keys, np.empty(room), starts, marks, whole[3 * room :])


@inner_kernel
def _word(data: bytes, at: int, size: int) -> np.uint64:
    word = np.uint64(0)
    for step in range(size):
        word = word << np.uint64(8) | np.uint64(data[np.uint64(at) + np.uint64(step)])
    return word


@inner_kernel
def _rare_token(data: bytes, at: int, tag: int) -> tuple[int, int, int, float]:
    if 0xCC <= tag <= 0xD3:
        width = 1 << (tag & 3)
        word = _word(data, at, width)
        spare = 64 - 8 * width
        whole = np.int64(word << np.uint64(spare)) >> spare if tag >= 0xD0 else np.int64(word)
        return _INTEGER, at + width, int(whole), float(whole) if tag >= 0xD0 else float(word)
    if 0xD9 <= tag <= 0xDF:
        width = 1 << (tag - 0xD9) if tag < 0xDC else 2 << (tag & 1)
        kind = _TEXT if tag < 0xDC else _LIST if tag < 0xDE else _MAP
        return kind, at + width, np.int64(_word(data, at, width)), 0.0  # type: ignore[return-value]
    if tag >= 0xE0:
        return _INTEGER, at, tag - 256, tag - 256.0
    if tag == 0xC2 or tag == 0xC3:
        return _NUMBER, at, 0, float(tag & 1)
    return _NOTHING if tag == 0xC0 else _OTHER, at, 0, 0.0


@inner_kernel
def _token(data: bytes, at: int) -> tuple[int, int, int, float]:
    """(kind, where its content starts, its length or whole value, its value as a float)"""
    tag = np.int64(data[np.uint64(at)])
    if tag & 0xE0 == 0xA0:
        return _TEXT, at + 1, tag & 31, 0.0  # type: ignore[return-value]
    if tag == 0xCB:
        return _NUMBER, at + 9, 0, np.uint64(_word(data, at + 1, 8)).view(np.float64)
    if tag < 0x80:
        return _INTEGER, at + 1, tag, float(tag)  # type: ignore[return-value]
    if tag < 0xA0:
        return _MAP if tag < 0x90 else _LIST, at + 1, tag & 15, 0.0  # type: ignore[return-value]
    return _rare_token(data, at + 1, tag)  # type: ignore[arg-type]


@inner_kernel
def _add(path: np.uint64, byte: int) -> np.uint64:
    return (path ^ np.uint64(byte)) * _PRIME


@inner_kernel
def _add_text(path: np.uint64, data: bytes, at: int, size: int) -> np.uint64:
    for step in range(size):
        path = _add(path, data[np.uint64(at + step)])
    return path


@inner_kernel
def _add_folded(path: np.uint64, data: bytes, at: int, size: int) -> np.uint64:
    """A category is the same whatever its spaces, and the case of its letters A to Z."""
    for step in range(size):
        byte = data[np.uint64(at + step)]
        if byte != _SPACE:
            path = _add(path, byte | 32 * (_A <= byte <= _Z))
    return path


@inner_kernel
def _add_digits(path: np.uint64, whole: int) -> np.uint64:
    """An integer hashes as its decimal text, so 7 and "7" are one name."""
    if whole < 0:
        path, whole = _add(path, _MINUS), -whole
    if whole < 10:
        return _add(path, _ZERO + whole)
    power = 10
    while power <= whole // 10:
        power *= 10
    while power:
        path, power = _add(path, _ZERO + whole // power % 10), power // 10
    return path


@inner_kernel
def _key(path: np.uint64, number: int) -> int:
    """52 bits and never 0, so that a float holds it and 0 can mean an empty place."""
    return np.int64((path * _SPREAD) >> np.uint64(14)) << 2 | 2 | number  # type: ignore[return-value]


@inner_kernel
def pair_key(first: int, second: int) -> int:
    """The key of two features together."""
    return _key(np.uint64(first) * _PRIME ^ np.uint64(second), 0)


@inner_kernel
def _read_value(data: bytes, at: int, root: np.uint64, bags: Bags, count: int) -> tuple[int, int]:
    """Append the features of one value. Returns where it ends, or BAD, and the new count.

    In a list, a number is known by its place, while text and containers are not.
    """
    keys, values, stack, most = bags.keys, bags.values, bags.stack, count + _FEATURES
    parent, inside, place, size, depth = root, _LIST, 0, 1, 0
    while True:
        while place == size:
            if depth == 0:
                return at if count <= most else BAD, count
            depth -= 4
            parent, inside = np.uint64(stack[depth]), stack[depth + 1]
            place, size = stack[depth + 2], stack[depth + 3]
        path = parent
        if inside == _MAP:
            kind, at, length, _ = _token(data, at)
            if kind == _TEXT:
                path, at = _add_text(_add(path, _DOT), data, at, length), at + length
            elif kind == _INTEGER:
                path = _add_digits(_add(path, _DOT), length)
            else:
                return BAD, count
        kind, at, length, value = _token(data, at)
        place += 1
        if kind == _TEXT:
            keys[np.uint64(count)] = _key(_add_folded(_add(path, _EQUALS), data, at, length), 0)
            values[np.uint64(count)] = 1.0
            at, count = at + length, count + 1
        elif kind <= _NUMBER:
            if not abs(value) <= _LARGEST:
                if not abs(value) < np.inf:
                    return BAD, count
                value = _LARGEST if value > 0 else -_LARGEST
            if inside == _LIST:
                path = _add_digits(_add(path, _DOT), place - 1)
            keys[np.uint64(count)], values[np.uint64(count)] = _key(path, 1), value
            count += 1
        elif kind == _OTHER or (kind != _NOTHING and depth == 4 * _DEPTH):
            return BAD, count
        elif kind != _NOTHING:
            stack[depth], stack[depth + 1] = np.int64(parent), inside
            stack[depth + 2], stack[depth + 3] = place, size
            parent, inside, place, size, depth = path, kind, 0, length, depth + 4


@inner_kernel
def read_context(data: bytes, at: int, bags: Bags, count: int) -> int:
    """Put a context's features after the first `count`. Returns the new count, or BAD."""
    at, count = _read_value(data, at, _CONTEXT, bags, count)
    return BAD if at == BAD else count


@inner_kernel
def read_item(data: bytes, at: int, described: bool, bags: Bags, count: int) -> tuple[int, int]:
    """Append a name and, if `described`, the features after it."""
    kind, at, length, value = _token(data, at)
    if kind == _TEXT and length <= _NAME_BYTES:
        path, at = _add_text(_NAME, data, at, length), at + length
    elif kind == _INTEGER and abs(value) < 2.0**63:
        path = _add_digits(_NAME, length)
    else:
        return BAD, count
    bags.keys[count], bags.values[count] = _key(path, 0), 1.0
    if described:
        return _read_value(data, at, _ITEM, bags, count + 1)
    return at, count + 1


@inner_kernel
def skip_value(data: bytes, offset: int) -> int:
    """Return the offset after a value without hashing it, or BAD if it holds no feature."""
    remaining = 1
    while remaining:
        kind, offset, length, _ = _token(data, offset)
        if kind == _OTHER:
            return BAD
        if kind == _TEXT:
            offset += length
        elif kind >= _MAP:
            remaining += 2 * length if kind == _MAP else length
        remaining -= 1
    return offset


@inner_kernel
def read_menu_header(data: bytes, offset: int) -> tuple[int, int]:
    """Return the offset of a mapping's or a list's first entry, and the number of entries."""
    _, offset, size, _ = _token(data, offset)
    return offset, size


@inner_kernel
def read_entry(data: bytes, offset: int) -> tuple[int, int, int]:
    """Return the key that a mapping's entry has as a number of the context, and its value's span.

    The key is 0 unless the name is text, and the end is BAD if the entry holds no feature.
    """
    kind, start, length, _ = _token(data, offset)
    if kind != _TEXT:
        return 0, start, skip_value(data, start) if kind == _INTEGER else BAD
    key = _key(_add_text(_add(_CONTEXT, _DOT), data, start, length), 1)
    return key, start + length, skip_value(data, start + length)


@inner_kernel
def read_text_span(data: bytes, offset: int) -> tuple[bool, int, int]:
    """Return whether a value is a number, and where its text starts and its length, or -1."""
    kind, start, length, _ = _token(data, offset)
    return kind in (_INTEGER, _NUMBER), start, length if kind == _TEXT else -1


@inner_kernel
def is_described(data: bytes, at: int) -> bool:
    """Whether a menu maps names to features, or only lists them."""
    return _token(data, at)[0] == _MAP


@inner_kernel
def read_menu(data: bytes, at: int, bags: Bags) -> int:
    """Fill a bag for each candidate. Returns how many, or BAD.

    The context goes after them, from `starts[count]`, so one menu can serve many contexts.
    """
    kind, at, size, _ = _token(data, at)
    if kind < _MAP or kind > _LIST or not 0 < size <= _CANDIDATES:
        return BAD
    count = 0
    for item in range(size):
        bags.starts[item], bags.marks[item] = count, at
        at, count = read_item(data, at, kind == _MAP, bags, count)
        if at == BAD:
            return BAD
    bags.starts[size] = count
    return size


@inner_kernel
def read_request(context: bytes, menu: bytes, bags: Bags) -> int:
    """Read both. Returns the number of candidates, or BAD; the context is the bag after them."""
    size = read_menu(menu, 0, bags)
    if size == BAD:
        return BAD
    bags.starts[size + 1] = read_context(context, 0, bags, bags.starts[size])
    return BAD if bags.starts[size + 1] == BAD else size


@kernel
def menu_keys(context: bytes, menu: bytes) -> tuple[Ints, bool]:
    """The key of each candidate, or none if the request is bad, and whether it has features."""
    bags = new_bags(len(context) + len(menu))
    size = max(read_request(context, menu, bags), 0)
    keys = np.empty(size, np.int64)
    for item in range(size):
        keys[item] = bags.keys[bags.starts[item]]
    return keys, size > 0 and bags.starts[size + 1] > size


@kernel
def hash_context(context: bytes) -> Ints:
    """Return the key of each feature in a packed context, or none if it is invalid."""
    bags = new_bags(len(context))
    return bags.keys[: max(read_context(context, 0, bags, 0), 0)].copy()


@kernel
def widest(spans: Ints) -> int:
    """Bytes enough for the context of any row with the menu of any other."""
    context = menu = 0
    for row in range(len(spans)):
        context = max(context, spans[row, 1] - spans[row, 0])
        menu = max(menu, spans[row, 3] - spans[row, 2])
    return context + menu


@kernel
def locate(data: bytes, spans: Ints, picks: Ints, contexts: bool) -> tuple[Ints, int]:
    """For each row (key, mark, number of candidates) of its pick, and the first bad row or BAD."""
    bags, found = new_bags(widest(spans)), np.empty((len(spans), 3), np.int64)
    menu, size = -1, 0
    for row in range(len(spans)):
        if spans[row, 2] != menu:
            menu = spans[row, 2]
            size = read_menu(data, menu, bags)
        if not 0 <= picks[row] < size or (
            contexts and read_context(data, spans[row, 0], bags, bags.starts[size]) == BAD
        ):
            return found, row
        found[row, 0] = bags.keys[bags.starts[picks[row]]]
        found[row, 1], found[row, 2] = bags.marks[picks[row]], size
    return found, BAD
