"""Present a log's events to an existing bandit as the same requests would reach it live."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from nextbest.bandits import Bandit
from nextbest.bandits.batches import Logged
from nextbest.bandits.feature_schema import FeatureSchema, FeatureType, convert_value, merge_schemas
from nextbest.bandits.hashing import hash_context
from nextbest.bandits.packing import NOTHING, decode, encode, find_features, pack
from nextbest.bandits.store import KEY

_CACHED_MENU_COUNT = 256
_PROBED_ROW_COUNT = 256


class BanditInput:
    """Gives named items the bandit's features for them, and ambiguous columns its types."""

    def __init__(self, bandit: Bandit) -> None:
        self._learner = bandit.learner
        self._item_features = {name: each for name, each in bandit.actions.items() if each}
        self._convert_menu = lru_cache(_CACHED_MENU_COUNT)(self._add_item_features)
        self._probed_names = set(self._learner.schema.context_types if self._learner.schema else ())
        self._learned_schema: FeatureSchema | None = None

    def convert(self, logged: Logged) -> Logged:
        """Return the events as the bandit should receive them."""
        if self._item_features:
            logged = logged.replace_batch(logged.batch.rewrite(None, self._convert_menu))
        if (schema := logged.batch.schema) is None:
            return logged
        for name, inferred_type in schema.context_types.items():
            if name not in self._probed_names:
                self._probed_names.add(name)
                if learned_type := self._find_learned_type(logged, name, inferred_type):
                    addition = FeatureSchema({name: learned_type}, {})
                    self._learned_schema = merge_schemas(self._learned_schema, addition)
        return logged.apply_schema(merge_schemas(self._learned_schema, schema))

    def _add_item_features(self, packed_menu: bytes) -> bytes:
        is_mapping = packed_menu[0] in (*range(0x80, 0x90), 0xDE, 0xDF)
        if is_mapping and NOTHING not in packed_menu:
            return packed_menu
        menu = decode(packed_menu)
        actions = {
            name: find_features(self._item_features, name) if features is None else features
            for name, features in (menu if is_mapping else dict.fromkeys(menu)).items()
        }
        return packed_menu if actions == menu else pack(None, actions).packed_menu

    @cached_property
    def _learned_keys(self) -> frozenset[int]:
        """The keys of the context features that the method has seen, if it keeps them."""
        scales = self._learner.method.state().get("scales")
        return frozenset(() if scales is None else scales[:, KEY].astype(np.int64).tolist())

    def _has_learned(self, name: str, value: Any) -> bool:
        return not self._learned_keys.isdisjoint(hash_context(encode({name: value})).tolist())

    def _find_learned_type(
        self, logged: Logged, name: str, inferred_type: FeatureType
    ) -> FeatureType | None:
        """Return the type as which the bandit knows a column, if it differs from the inferred."""
        if not self._learned_keys or inferred_type in ("text", "timestamp"):
            return None
        if self._has_learned(name, 0):
            return "number" if isinstance(inferred_type, int) else None
        if isinstance(inferred_type, int):
            return None
        rows = range(min(len(logged), _PROBED_ROW_COUNT))
        values = {logged.batch.request(row).context.get(name) for row in rows}
        is_text = any(self._has_learned(name, convert_value(value, "text")) for value in values)
        return "text" if is_text else None
