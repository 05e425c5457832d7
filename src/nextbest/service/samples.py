"""The three example projects. Their traffic is simulated, and goes the way that requests do."""

from functools import partial
from typing import Any

import polars as pl

from nextbest import examples
from nextbest.diagnosis import DiagnosisModel
from nextbest.service import building, decisions, lifecycle
from nextbest.service.building import Made
from nextbest.service.hub import Hub
from nextbest.service.project import Turn
from nextbest.service.specs import BanditSpec, DiagnosisSpec
from nextbest.wire import Ask, Tell, new_id

_SHOP = "shop-offers-simulated"


async def load(hub: Hub) -> None:
    """Add them to a database that has no projects."""
    with hub.open() as log:
        if log.heads():
            return
    visits = pl.read_csv(examples.path("shop-offers")).to_dicts()
    shop = BanditSpec(actions=sorted({each["offer_taken"] for each in visits}), floor=0.1, seed=0)
    printer = DiagnosisModel.from_yaml(examples.path("printer"))
    made = {
        "printer": Made(DiagnosisSpec(), printer.to_bytes()),
        "signup-simulated": building.from_periods(
            examples.path("signup-simulated"), margin=0.0025, control="current page"
        ),
        _SHOP: building.from_spec(shop),
    }
    with hub.open(write=True) as log:
        for name, each in made.items():
            lifecycle.create(log, name, each)
    await hub.run(_SHOP, partial(_play, visits=visits))


def _play(turn: Turn, visits: list[dict[str, Any]]) -> None:
    for context in visits:
        taken = context.pop("offer_taken")
        turn.history[id := new_id(turn.now)] = []
        shown = decisions.ask(turn, Ask(id, context))
        decisions.tell(turn, Tell(id, shown.action == taken))
