import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextbest import ConflictError, InputError
from nextbest.auctions import METHODS, Auction, Placement, auction, check, resampling, second_price
from nextbest.core.streams import new_stream, uniform
from nextbest.simulation.auction import simulate

RATES = {"a": 0.3, "b": 0.2, "c": 0.4}
VALUES = {"a": 1.0, "b": 1.2, "c": 0.6}
BIDS = st.lists(st.floats(0, 10), min_size=1, max_size=5)


@pytest.mark.parametrize("method", METHODS)
def test_the_battery(method):
    assert check(method) is None


@pytest.mark.parametrize("method", METHODS)
def test_a_simulation_is_the_live_loop(method):
    live, visitors = Auction(VALUES, horizon=500, method=method, seed=3), new_stream(3, 1)
    for _ in range(500):
        placement = live.ask()
        live.tell(placement, uniform(visitors) < RATES[placement.action])
    assert live.result() == simulate(VALUES, RATES, 500, method=method, seed=3)


@given(BIDS, st.floats(0, 5), st.integers(0, 100))
def test_the_second_price_is_the_least_winning_bid(bids, reserve, seed):
    trials = np.full(len(bids), 50.0)
    clicks = np.random.default_rng(seed).integers(0, 50, len(bids)).astype(float)
    winner, price = second_price.sell(np.array(bids), trials, clicks, reserve)

    def wins(bid):
        offers = np.array([*bids[:winner], bid, *bids[winner + 1 :]])
        return second_price.sell(offers, trials, clicks, reserve)[0] == winner

    if winner < 0:
        assert max(bids) < max(reserve, 1e-300)
    else:
        assert (wins(price + 1e-9), wins(price - 1e-9)) == (True, False)


@given(BIDS, st.floats(0, 5), st.sampled_from(list(METHODS)), st.integers(0, 100))
def test_no_click_costs_more_than_its_bid(bids, reserve, method, seed):
    sale = Auction(dict(enumerate(bids)), horizon=40, reserve=reserve, method=method, seed=seed)
    for step in range(40):
        placement = sale.ask()
        if placement.action is not None:
            bid = bids[placement.action]
            assert placement.price <= bid
            assert bid >= reserve or (placement.price == 0 and step < 20)
            sale.tell(placement, step % 3 == 0)


def test_resampled_payments_average_myersons():
    """Under "win if the bid reaches t", P(win) is 1 - chance * (t / bid)^(1 - chance)."""
    bid, threshold, chance, draws = 1.0, 0.4, 0.2, 400_000
    lowered = resampling.lower(np.full(draws, bid), chance, new_stream(0))
    paid = (lowered >= threshold) * np.array([resampling.price(bid, x, chance) for x in lowered])
    grid = np.linspace(threshold, bid, 10_001)
    wins = 1 - chance * (threshold / grid) ** (1 - chance)
    myerson = bid * wins[-1] - np.trapezoid(wins, grid)
    assert paid.mean() == pytest.approx(myerson, abs=4 * paid.std() / draws**0.5)


@pytest.mark.parametrize("reserve", [0, 0.5])
@pytest.mark.parametrize("method", METHODS)
def test_no_misreported_bid_gains(method, reserve):
    """Paired runs, at four standard errors: a truthful auction fails one run in a thousand."""
    settings = {"method": method, "reserve": reserve, "resampling": 0.3}

    def profits(bid):
        runs = (simulate(VALUES | {"a": bid}, RATES, 300, seed=s, **settings) for s in range(2_500))
        return np.array([run.ads[0].clicks * VALUES["a"] - run.ads[0].spend for run in runs])

    honest = profits(VALUES["a"])
    gains = np.array([profits(bid) - honest for bid in (0.3, 0.6, 0.85, 1.2, 2.0)])
    errors = gains.std(axis=1) / gains.shape[1] ** 0.5
    assert (gains.mean(axis=1) <= 4 * errors).all()
    assert gains[0].mean() < -4 * errors[0]  # The runs are enough to see a loss.


@pytest.mark.parametrize("method", METHODS)
def test_it_learns_which_ad_is_worth_most(method):
    bids, rates = {"dear": 2.0, "liked": 1.0}, {"dear": 0.01, "liked": 0.04}
    shown = [simulate(bids, rates, 100_000, method=method, seed=s).ads[1].shown for s in range(20)]
    assert np.median(shown) > 90_000


def test_bids_for_one_slot_and_an_unsold_slot():
    sale = Auction({"a": 1, "b": 2}, reserve=0.5, exploration=0)
    assert [(each.action, each.price) for each in (sale.ask(), sale.ask({"a": 3}))] == [
        ("b", 1),
        ("a", 0.5),
    ]
    unsold = sale.ask({"a": 0.1})
    with pytest.raises(InputError, match="showed no ad"):
        sale.tell(unsold, 1)
    assert "Revenue 0.00" in str(sale.result())


def test_unanswered_asks_are_bounded(monkeypatch):
    monkeypatch.setattr(auction, "MOST_OPEN", 1)
    sale = Auction(VALUES)
    first, _ = sale.ask(), sale.ask()
    with pytest.raises(InputError, match="already told 0"):
        sale.tell(first, 1)


def test_a_click_after_the_window_is_not_charged():
    sale = Auction(VALUES, window=10, exploration=0)
    old, new = sale.ask(at=0), sale.ask(at=5)
    sale.advance(11)
    sale.tell(new, 1)
    with pytest.raises(InputError, match="already told 0"):
        sale.tell(old, 1)
    assert sale.result().revenue == new.price


def test_an_id_with_other_bids_is_a_conflict_also_after_a_tell_and_a_save():
    sale = Auction(VALUES, seed=0)
    custom, default = sale.ask({"a": 1, "b": 2}, id="custom"), sale.ask()
    sale.tell(custom, 1)
    for each in (sale, Auction.from_bytes(before := sale.to_bytes())):
        assert each.ask({"b": 2.0, "a": np.int64(1)}, id="custom") == custom
        assert each.ask(VALUES, id=default.id) == each.ask(id=default.id) == default
        for id, bids in [
            *(("custom", bids) for bids in (None, {"a": 1}, {"a": 2, "b": 1})),
            (default.id, {"a": 1}),
        ]:
            with pytest.raises(ConflictError, match="another value of bids"):
                each.ask(bids, id=id)
        assert each.to_bytes() == before


def test_a_withdrawn_id_is_forgotten_with_its_bids():
    sale = Auction(VALUES)
    kept = sale.ask({"a": 2})
    for id in range(100):
        sale.withdraw(sale.ask({"a": 1}, id=id))
    assert len(sale._bid_checksums) < 10
    assert sale.ask(id=99) == sale.ask(id=99)
    assert sale.ask({"a": 2}, id=kept.id) == kept


def test_a_logged_sale_is_not_counted_as_a_trial():
    sale = Auction({"a": 1}, exploration=1)
    sale.overrule(Placement(sale.ask().id, "a", 1.0, 0.25))
    assert sale.result().exploring


def test_withdrawing_and_overruling_move_the_counts():
    sale = Auction(VALUES, exploration=0)
    sale.withdraw(sale.ask())
    sale.overrule(Placement(sale.ask().id, "c", 1.0, 0.25))
    assert [ad.shown for ad in sale.result().ads] == [0, 0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Auction({}), "at least 1"),
        (lambda: Auction(["a"]), "must map"),
        (lambda: Auction({"a": -1}), "the bid of 'a'"),
        (lambda: Auction({"a": 1}).ask({"z": 1}), "unknown ad"),
        (lambda: Auction({"a": 1}, method="resampling").ask({"a": 2}), "fixed at the start"),
        (lambda: Auction({"a": 1}).ask({"a": float("nan")}), "the bid of 'a'"),
        (lambda: Auction({"a": 1}).ask(at=float("inf")), "at must"),
        (lambda: simulate(VALUES, RATES, 10, mean_delay=-1), "mean_delay"),
        (lambda: simulate(VALUES, RATES, 10, absences={"z": range(2)}), "unknown ad"),
        (lambda: simulate(VALUES, RATES, 10, absences={"a": 2}), "must be a range"),
        (lambda: simulate({"a": 1}, {"b": 0.1}, 10), "click_rates"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
