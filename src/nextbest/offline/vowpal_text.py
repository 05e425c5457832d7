"""A kernel that rewrites Vowpal Wabbit's cb and cb_adf text as packed requests.

`|User age:31 country=se new` becomes {"User": {"age": 31.0, "country": "se", "new": 1}}.
As in Vowpal Wabbit, unnamed features are numbered from 0 after each bar, and the values of a
repeated name add up. `genre=a genre=b` becomes {"genre": ["a", "b"]}.
"""

from typing import Any

import numpy as np

from nextbest.bandits.inner import inner_kernel
from nextbest.bandits.limits import FEATURES
from nextbest.core.kernels import Floats, Ints, kernel

FINE, BAD_NUMBER, BAD_LABEL, NO_BAR, TWO_LABELS, LATE_SHARED, NO_CANDIDATES = range(7)
_SPACE, _BAR, _COLON, _EQUALS, _NEWLINE, _QUOTE, _HASH, _POINT, _PLUS, _MINUS, _ZERO = (
    b" |:=\n'#.+-0"
)
_SHARED = tuple(b"shared")
_POWERS = 10.0 ** np.arange(309)
_NAME_BYTES = 200
_MAP, _LIST, _TEXT, _FLOAT, _NOTHING = 0xDF, 0xDD, 0xDB, 0xCB, 0xC0
Bytes = Any  # An array of bytes.

# A line's features as a tree, in which a repeated name is one node: (nodes, each one's number,
# counters). A category's children are its values. The counters end in the buckets of a hash table.
Tree = tuple[Ints, Floats, Ints]
_KIND, _START, _END, _CHILD_COUNT, _FIRST_CHILD, _LAST_CHILD, _NEXT_SIBLING = range(7)
_HASH_CODE, _NEXT_IN_BUCKET, _NODE_WIDTH = range(7, 10)
_NODE_COUNT, _LINE_BASE, _FIRST_BUCKET = range(3)
_NAMESPACE, _NUMBER, _CATEGORY = range(3)
_ROOT = 0
_BUCKET_BITS = 11
_MAX_MERGED_NODES = 4 * FEATURES.most  # A longer line is rejected later, so merging it is wasted.
_PRIME, _SPREAD = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)


@inner_kernel
def _at(text: bytes, at: int) -> int:
    return np.int64(text[np.uint64(at)])  # type: ignore[return-value]


@inner_kernel
def _skip(text: bytes, at: int) -> int:
    while _at(text, at) <= _SPACE and _at(text, at) != _NEWLINE:
        at += 1
    return at


@inner_kernel
def _ends(byte: int) -> bool:
    return (byte <= _SPACE) | (byte == _BAR)


@inner_kernel
def _word_end(text: bytes, at: int) -> tuple[int, int]:
    """Where a name ends, and where its last equals sign is, or 0."""
    equals = 0
    while True:
        byte = _at(text, at)
        if _ends(byte) | (byte == _COLON):
            return at, equals
        equals, at = at if byte == _EQUALS else equals, at + 1


@inner_kernel
def _number(text: bytes, at: int) -> tuple[float, int]:
    """A decimal number, or NaN, and where it ends."""
    sign = -1.0 if _at(text, at) == _MINUS else 1.0
    at += _at(text, at) == _MINUS or _at(text, at) == _PLUS
    whole = digits = power = pointed = 0
    while True:
        digit = _at(text, at) - _ZERO
        if 0 <= digit <= 9:
            if whole < 10**17:
                whole, power = whole * 10 + digit, power - pointed
            else:
                power += 1 - pointed
            digits += 1
        elif digit == _POINT - _ZERO and not pointed:
            pointed = 1
        else:
            break
        at += 1
    if _at(text, at) | 32 == 101 and digits:  # An exponent.
        step, exponent, digits = -1 if _at(text, at + 1) == _MINUS else 1, 0, 0
        at += 1 + (step < 0 or _at(text, at + 1) == _PLUS)
        while 0 <= _at(text, at) - _ZERO <= 9:
            exponent, digits, at = min(exponent * 10 + _at(text, at) - _ZERO, 9999), 1, at + 1
        power += step * exponent
    value = whole / _POWERS[min(-power, 308)] if power < 0 else whole * _POWERS[min(power, 308)]
    return sign * value if digits and power <= 308 and value < np.inf else np.nan, at


@inner_kernel
def _put(out: Bytes, size: int, tag: int, word: int, width: int) -> int:
    out[np.uint64(size)] = tag
    for step in range(width):
        out[np.uint64(size) + np.uint64(1 + step)] = word >> 8 * (width - 1 - step)
    return size + 1 + width


@inner_kernel
def _copy(out: Bytes, size: int, text: bytes, start: int, end: int) -> int:
    for at in range(start, end):
        out[np.uint64(size)], size = _at(text, at), size + 1
    return size


@inner_kernel
def _put_text(out: Bytes, size: int, text: bytes, start: int, end: int) -> int:
    if end - start < 32:
        out[np.uint64(size)] = 0xA0 + end - start
        return _copy(out, size + 1, text, start, end)
    return _copy(out, _put(out, size, _TEXT, end - start, 4), text, start, end)


@inner_kernel
def _put_digits(out: Bytes, size: int, number: int) -> int:
    power = 1
    while power * 10 <= number:
        power *= 10
    while power:
        out[size], size, power = _ZERO + number // power % 10, size + 1, power // 10
    return size


@inner_kernel
def _append_node(tree: Tree, parent: int, kind: int, start: int, end: int) -> int:
    """Add a node as the last child of `parent`, and return its index."""
    nodes, _, counters = tree
    node = counters[_NODE_COUNT]
    counters[_NODE_COUNT] = node + 1
    nodes[node, _KIND], nodes[node, _START], nodes[node, _END] = kind, start, end
    nodes[node, _CHILD_COUNT] = 0
    if nodes[parent, _CHILD_COUNT]:
        nodes[nodes[parent, _LAST_CHILD], _NEXT_SIBLING] = node
    else:
        nodes[parent, _FIRST_CHILD] = node
    nodes[parent, _LAST_CHILD] = node
    nodes[parent, _CHILD_COUNT] += 1
    return node  # type: ignore[no-any-return]


@inner_kernel
def _find_or_append(tree: Tree, text: bytes, parent: int, kind: int, start: int, end: int) -> int:
    """Return the child of `parent` with this kind and name. A start of -1 names it by `end`."""
    nodes, values, counters = tree
    code = np.uint64(4 * parent + kind + 1) * _SPREAD
    if start < 0:
        code = (code ^ np.uint64(end)) * _SPREAD
    else:
        for at in range(start, end):
            code = (code ^ np.uint64(_at(text, at))) * _PRIME
    bucket = _FIRST_BUCKET + np.int64(code * _SPREAD >> np.uint64(64 - _BUCKET_BITS))
    head = node = counters[bucket] - counters[_LINE_BASE]  # Not positive if from an earlier line.
    while node > 0 and counters[_NODE_COUNT] < _MAX_MERGED_NODES:
        if nodes[node, _HASH_CODE] == np.int64(code):
            return node  # type: ignore[no-any-return]
        node = nodes[node, _NEXT_IN_BUCKET]
    node = _append_node(tree, parent, kind, start, end)
    nodes[node, _HASH_CODE], nodes[node, _NEXT_IN_BUCKET], values[node] = np.int64(code), head, 0.0
    counters[bucket] = counters[_LINE_BASE] + node
    return node


@inner_kernel
def _parse_features(text: bytes, at: int, tree: Tree) -> int:
    """Build the tree of a line's features from its first bar. Return the line's end, or -1."""
    nodes, values, counters = tree
    counters[_LINE_BASE] += counters[_NODE_COUNT]
    counters[_NODE_COUNT], nodes[_ROOT, _CHILD_COUNT] = 1, 0
    while _at(text, at) == _BAR:
        start, (at, _), scale = at + 1, _word_end(text, at + 1), 1.0
        parent = _find_or_append(tree, text, _ROOT, _NAMESPACE, start, at) if at > start else _ROOT
        unnamed_count = 0
        if _at(text, at) == _COLON:
            scale, at = _number(text, at + 1)
        while _ends(_at(text, at)):
            at = _skip(text, at)
            if _ends(_at(text, at)):
                break
            start, (end, equals), value = at, _word_end(text, at), scale
            at = end
            if _at(text, end) == _COLON:
                value, at = _number(text, end + 1)
                value *= scale
            if not abs(value) < np.inf:
                return -1
            if equals and value == 1.0:
                node = _find_or_append(tree, text, parent, _CATEGORY, start, equals)
                _append_node(tree, node, _CATEGORY, equals + 1, end)
                continue
            if start == end:
                start, end, unnamed_count = -1, unnamed_count, unnamed_count + 1
            values[_find_or_append(tree, text, parent, _NUMBER, start, end)] += value
    return at if _at(text, at) == _NEWLINE else -1


@inner_kernel
def _put_entry(out: Bytes, size: int, text: bytes, tree: Tree, node: int) -> int:
    """Write a node's name and its value, which for a namespace is only the header of a map."""
    nodes, values, _ = tree
    if nodes[node, _START] < 0:
        end = _put_digits(out, size + 1, nodes[node, _END])
        out[size], size = 0xA0 + end - size - 1, end
    else:
        size = _put_text(out, size, text, nodes[node, _START], nodes[node, _END])
    count, child = nodes[node, _CHILD_COUNT], nodes[node, _FIRST_CHILD]
    if nodes[node, _KIND] == _NUMBER:
        return _put(out, size, _FLOAT, np.float64(values[node]).view(np.int64), 8)  # type: ignore[arg-type]
    if nodes[node, _KIND] == _NAMESPACE:
        return _put(out, size, _MAP, count, 4)
    if count > 1:
        size = _put(out, size, _LIST, count, 4)
    for _ in range(count):
        size = _put_text(out, size, text, nodes[child, _START], nodes[child, _END])
        child = nodes[child, _NEXT_SIBLING]
    return size


@inner_kernel
def _put_features(out: Bytes, size: int, text: bytes, tree: Tree) -> int:
    nodes = tree[0]
    size, node = _put(out, size, _MAP, nodes[_ROOT, _CHILD_COUNT], 4), nodes[_ROOT, _FIRST_CHILD]
    for _ in range(nodes[_ROOT, _CHILD_COUNT]):
        size = _put_entry(out, size, text, tree, node)
        if nodes[node, _KIND] == _NAMESPACE:
            child = nodes[node, _FIRST_CHILD]
            for _ in range(nodes[node, _CHILD_COUNT]):
                size = _put_entry(out, size, text, tree, child)
                child = nodes[child, _NEXT_SIBLING]
        node = nodes[node, _NEXT_SIBLING]
    return size


@inner_kernel
def _name(text: bytes, tag: int, bar: int, out: Bytes, size: int, place: int, seen: Ints) -> int:
    """Write a candidate's name: its tag, or else its features without values, or else its place."""
    head, size, at = size, size + 5, bar
    if tag < bar:
        size = _copy(out, size, text, tag, min(_word_end(text, tag)[0], bar))
    while tag == bar and _at(text, at) != _NEWLINE:
        start, end = at, _word_end(text, at + (_at(text, at) == _BAR))[0]
        if (
            _at(text, start) != _BAR
            and _at(text, end) != _COLON
            and size - head + end - start < _NAME_BYTES
        ):
            out[size] = _SPACE
            size = _copy(out, size + (size > head + 5), text, start, end)
        while not _ends(_at(text, end)):
            end += 1
        at = _skip(text, end)
    code = np.uint64(0)
    for each in range(head + 5, size):
        code = code * _PRIME + np.uint64(out[each])
    seen[place], repeated = np.int64(code), False
    for other in range(place):
        repeated |= seen[other] == seen[place]
    if size == head + 5 or repeated:
        out[size] = _HASH
        size = _put_digits(out, size + (size > head + 5), place)
    _put(out, head, _TEXT, size - head - 5, 4)
    return size


@inner_kernel
def _label(text: bytes, at: int, label: Floats) -> tuple[int, int, int, bool]:
    """Read up to the bar: (the problem, the tag's start, the bar, whether there was a label)."""
    end, labelled = _word_end(text, at)[0], False
    if _at(text, end) == _COLON:
        label[0] = _number(text, at)[0]
        label[1], end = _number(text, end + 1)
        if _at(text, end) != _COLON:
            return BAD_LABEL, at, at, False
        label[2], end = _number(text, end + 1)
        if np.isnan(label[1] + label[2]) or not _ends(_at(text, end)):
            return BAD_LABEL, at, at, False
        at, labelled = _skip(text, end), True
    end, quoted = _word_end(text, at)[0], _at(text, at) == _QUOTE
    bar = _skip(text, end) if quoted else end
    if _at(text, bar) != _BAR:
        return NO_BAR if _at(text, _skip(text, end)) == _NEWLINE else BAD_LABEL, at, at, False
    return FINE, at + quoted, bar, labelled


@kernel
def transcribe(
    text: bytes, multiline: bool, out: Bytes, spans: Ints, labels: Floats
) -> tuple[int, int, int, int]:
    """Rewrite whole events that end in a blank line: (problem, lines read, events, bytes written).

    A row of `labels` is the action or the candidate's place, the cost, the probability, the line.
    """
    at = line = events = size = count = start = menu = 0
    labelled, begun, label, seen = False, False, np.empty(3), np.empty(len(spans), np.int64)
    capacity = len(text) + 2
    counters = np.zeros(_FIRST_BUCKET + 2**_BUCKET_BITS, np.int64)
    tree = np.empty((capacity, _NODE_WIDTH), np.int64), np.empty(capacity), counters
    while at < len(text):
        at = _skip(text, at)
        if _at(text, at) != _NEWLINE:
            shared = multiline and at + 6 < len(text) and _ends(_at(text, at + 6))
            for step in range(6):
                shared = shared and _at(text, at + step) == _SHARED[step]
            if shared and begun:
                return LATE_SHARED, line, events, size
            problem, tag, bar, has_label = _label(text, _skip(text, at + 6 * shared), label)
            if problem or (has_label and labelled):
                return problem or TWO_LABELS, line, events, size
            if has_label:
                labelled, labels[events, 0] = True, count if multiline else label[0]
                labels[events, 1], labels[events, 2], labels[events, 3] = label[1], label[2], line
            if multiline and not shared:
                if not begun:
                    out[size], menu, size = _NOTHING, size + 1, size + 6
                size, count = _name(text, tag, bar, out, size, count, seen), count + 1
            at = _parse_features(text, bar, tree)
            if at < 0:
                return BAD_NUMBER, line, events, size
            size = _put_features(out, size, text, tree)
            if shared or not multiline:
                menu, size = size, size + 5 * shared
            begun = True
            if multiline:
                at, line = at + 1, line + 1
                continue
        if labelled:
            if multiline and not count:
                return NO_CANDIDATES, line, events, size
            if multiline:
                _put(out, menu, _MAP, count, 4)
            spans[events, 0], spans[events, 1], spans[events, 2] = start, menu, menu
            spans[events, 3], events, start = size, events + 1, size
        at, line, size, count, labelled, begun = at + 1, line + 1, start, 0, False, False
    return FINE, line, events, size
