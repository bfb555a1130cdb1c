"""Simulated demand of the kinds that the others lack: other windows, tiny limits, metronomes and paced clients."""

from random import Random

from limiters import FixedWindow, Limiter, SlidingLog, TokenBucket
from providers import Provider, Scenario, Sender, ietf_headers, openai_headers
from simulated import WORKLOADS, Stretch, with_calm_between

COUNT = 160
LIMITERS: list[type[Limiter]] = [TokenBucket, FixedWindow, SlidingLog]
# Each is a window in seconds, and the calls allowed in it.
TINY_LIMITS = [(1, 1), (1, 5), (10, 5), (60, 1), (60, 5), (60, 20), (300, 30)]
LIMITS = [(1, 10), (10, 60), (30, 100), (60, 100), (60, 300), (120, 400), (300, 500), (900, 1000)]
SHORT_WINDOWS = [(1, 10), (5, 15), (10, 40), (20, 30)]
# A metronome at exactly the limit is slower by this much, so that rounding refuses none of its calls.
MARGIN = 1e-6


def draw_provider(window: int, r: Random) -> Provider:
    limiter = r.choice(LIMITERS)
    if limiter is TokenBucket and window == 60:
        return Provider("openai", limiter, openai_headers, window, False, 0.3)
    return Provider("ietf.example", limiter, ietf_headers, window, False, 0.05)


def simulate(index: int, r: Random) -> Scenario:
    """In turn: steady load on a small limit, a client that is paced to its limit, and two with changing load."""
    is_steady, is_paced = index % 4 == 0, index % 4 == 1
    others = TINY_LIMITS + LIMITS if is_paced else LIMITS
    window, limit = r.choice(TINY_LIMITS + SHORT_WINDOWS if is_steady else others)
    provider, is_metronome = draw_provider(window, r), r.random() < 0.6
    if is_steady:
        load = r.choice([1, r.uniform(0.5, 1)]) if is_metronome else r.uniform(0.05, 0.8)
        stretches = [Stretch(max(1500, 10 * window), load, load)]
    elif is_paced:
        load, reserve = r.uniform(1.2, 4), min(1, r.choice([0, 0, 0.05]) + 1 / limit)
        before = Stretch(r.choice([0, 1, 2, 3]) * window, 0.4, 0.4, reserve)
        stretches = [before, Stretch(max(900, 5 * window), load, load, reserve)]
    else:
        stretches = with_calm_between(r.sample(WORKLOADS, 2), r, max(window, 30))
        # The agent may have been started in the middle of it.
        stretches = stretches[r.choice([0, 1, 1]) :]

    bucket = provider.limiter(limit, window)
    sender = Sender(r.choice([1.0, 1.0, 1.0, 0.3]), r.random() < 0.7)
    out = Scenario(f"u{index}", provider, {"requests": bucket}, sender, int(sum(s.seconds for s in stretches)))
    begins = 0.0
    for seconds, first, last, reserve in stretches:
        t = begins
        while t < begins + seconds:
            if bucket.remaining(t) >= reserve * limit:
                out.call(t, 1, r)
            load = first + (last - first) * (t - begins) / seconds
            t += (1 + MARGIN if is_metronome else r.expovariate(1)) * window / limit / load
        begins += seconds
    return out


def scenarios(seed: int) -> list[Scenario]:
    r = Random(seed)
    return [simulate(index, r) for index in range(COUNT)]
