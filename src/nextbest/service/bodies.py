"""Reading a request's body straight into its route's type: quickly, and with no coercion."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Annotated, Any

import msgspec
from litestar import Request
from msgspec.structs import astuple

from nextbest import wire
from nextbest.core.errors import InputError, LimitError

_REMEMBERED_BYTES = 2**16


class _Ask(wire.Ask):
    """Its candidates stay as JSON. They are most of a request, and seldom differ from the last."""

    actions: msgspec.Raw = None  # type: ignore[assignment]


class _Asks(wire.Asks):
    requests: Annotated[list[_Ask], msgspec.Meta(max_length=wire.BATCH_SIZE)]  # type: ignore[assignment]


_QUICKER: dict[Any, Any] = {wire.Asks: _Asks, wire.Ask | None: _Ask | None}


def _decoded(decoder: msgspec.json.Decoder[Any], data: bytes, field: str = "") -> Any:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{field}{error}") from None
    except RecursionError:
        raise LimitError(f"{field}the JSON is nested too deeply") from None


_CANDIDATES = msgspec.json.Decoder(wire.Ask.__annotations__["actions"])
_remembered = lru_cache(64)(_decoded)


def candidates(request: wire.Ask) -> Any:
    """A request's `actions`, which other requests may share."""
    given: Any = request.actions
    if type(given) is not msgspec.Raw:
        return given
    read = _remembered if len(given) <= _REMEMBERED_BYTES else _decoded
    return read(_CANDIDATES, bytes(given), "actions: ")


@cache
def _decoder(handler: Callable[..., Any]) -> msgspec.json.Decoder[Any]:
    kind = handler.__annotations__["data"]
    return msgspec.json.Decoder(_QUICKER.get(kind, kind))


class TypedRequest(Request[Any, Any, Any]):
    """The request class of every route."""

    async def json(self) -> Any:
        data = _decoded(_decoder(self.route_handler.fn), await self.body())
        if type(data) is _Asks:  # Litestar wants the very type that the route declares.
            return wire.Asks([wire.Ask(*astuple(each)) for each in data.requests])
        return wire.Ask(*astuple(data)) if type(data) is _Ask else data
