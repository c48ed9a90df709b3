from dataclasses import dataclass

from hypothesis import given
from hypothesis import strategies as st

from hub.core.lru import ByteCache
from hub.engine.prefix_cache import PrefixCache

KEYS = st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple)


@dataclass
class Saved:
    key: tuple = ()
    nbytes: int = 1
    stops: tuple | None = None


def filled(limit, *keys):
    cache = PrefixCache(limit)
    for key in keys:
        cache.add(key, Saved(key, len(key)))
    return cache


@given(st.lists(KEYS), KEYS)
def test_the_longest_shared_prefix_is_found(known, key):
    length, saved = filled(1000, *known).find(key)
    assert length == max(n for n in range(len(key) + 1) if not n or any(k[:n] == key[:n] for k in known))
    assert (saved.key[:length] if saved else ()) == key[:length]


@given(st.lists(KEYS), st.integers(0, 12))
def test_the_limit_holds(keys, limit):
    assert filled(limit, *keys).nbytes <= limit


def test_the_entry_used_least_recently_leaves():
    cache = filled(4, (1, 1), (2, 2))
    cache.find((1, 1))
    cache.add((3, 3), Saved(nbytes=2))
    assert [cache.find((n, n))[0] for n in (1, 2, 3)] == [2, 0, 2]


def test_a_chat_is_held_once_as_it_grows():
    assert filled(100, (1, 2), (1, 2, 3, 4), (1, 2, 3)).nbytes == 4


def test_a_cut_never_falls_inside_a_span():
    cache = filled(100, (1, "a", "a"))
    assert cache.find((1, "a", "a", "a", 2), [range(1, 4)])[0] == 1
    assert cache.find((1, "a", "a", 2), [range(1, 3)])[0] == 3


def test_a_state_resumes_only_at_its_stops():
    cache = PrefixCache(100)
    cache.add((1, 2, 3, 4, 5), Saved(stops=(2, 5)))
    assert [cache.find(key)[0] for key in [(1,), (1, 2, 3, 4), (1, 2, 3, 4, 5, 6)]] == [0, 2, 5]


def test_the_byte_cache_drops_the_stalest_and_refuses_a_giant():
    cache = ByteCache(5)
    cache.put("a", Saved(nbytes=2))
    cache.put("b", Saved(nbytes=2))
    cache.get("a")
    cache.put("c", Saved(nbytes=2))
    cache.put("giant", Saved(nbytes=6))
    assert [key in cache for key in ("a", "b", "c", "giant")] == [True, False, True, False]
    assert cache.nbytes == 4
