"""commit.lua does in Redis what effects.py does in memory and in SQLite."""

import uuid
from contextlib import closing

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from acs_harness_guardian.state import open_store
from acs_harness_guardian.state.effects import (
    Add,
    Charge,
    Claim,
    Conflict,
    Delete,
    Expect,
    Leave,
    Put,
    Reserve,
    Update,
)
from acs_harness_guardian.state.records import Address, Kind

LIFE = 600


def commits_on(places):
    place = st.sampled_from(places)
    name = st.sampled_from(["a", "b", 'é/"\n😀', places[0].key])
    amount = st.sampled_from([0, 1, 7, 100, 5000, 10**15 + 1])
    record = st.fixed_dictionaries(
        {}, optional={"tools": st.lists(name, max_size=2, unique=True), "n": amount}
    )
    put = st.builds(Put, place, record, st.just(LIFE))

    def hold(place, period):
        facts = {"kind": place.kind.value, "key": place.key, "life": LIFE, "name": "r", "unit": "usd"}
        return facts | {"period": period, "amount": 0}

    holds = st.builds(hold, place, st.integers(0, 1))
    owner = st.sampled_from([None, {"per": "user", "user": "ada"}])
    claim = st.builds(
        Claim, holds, amount, amount, st.sampled_from([0.0, 1.0, 0.3, 1600.0]), st.booleans(), owner
    )
    plain = st.one_of(
        put,
        st.builds(Delete, place),
        st.builds(Expect, place, st.none() | record),
        st.builds(Expect, place, st.none() | amount, st.just("n")),
        st.builds(Update, place, record, st.just(LIFE), st.booleans()),
        st.builds(
            Add, place, st.sampled_from(["tools", "members"]), st.lists(name, min_size=1), st.just(LIFE)
        ),
        st.builds(Leave, place, name, st.just(LIFE)),
        st.builds(Charge, holds, amount | amount.map(lambda value: -value)),
    )
    claims = st.lists(claim, min_size=1, max_size=2, unique_by=lambda claim: claim.hold["key"])
    reserve = st.builds(
        Reserve, claims, st.sampled_from([0, 1, 4096]), st.none() | put, st.lists(plain, max_size=1)
    )
    commit = st.builds(list.__add__, st.lists(plain, max_size=2), st.lists(reserve, max_size=1))
    return st.lists(commit, min_size=3, max_size=8)


def outcome(store, effects, places):
    try:
        left = store.commit(effects)
    except Conflict as conflict:
        left = conflict.address, conflict.found
    return left, store.read(places)


def test_every_store_makes_the_same_of_a_commit(state_in, cleanup):
    stores = [open_store(state_in(kind), "--state", sessions=10) for kind in ("memory", "sqlite", "redis")]
    for store in stores:
        cleanup.enter_context(closing(store))
    places = [Address(kind, str(uuid.UUID(int=at))) for at, kind in enumerate((Kind.FAMILY, Kind.BUDGET))]

    @settings(max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
    @given(commits_on(places))
    def check(commits):
        for effects in [[Delete(place) for place in places], *commits]:
            in_memory, *others = (outcome(store, effects, places) for store in stores)
            assert others == [in_memory] * 2

    check()
