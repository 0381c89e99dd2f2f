"""What can go wrong on a screen. Each fault writes itself into the screen's script.

A fault is given the screen's first opening hours and returns when it begins and ends.
"""

from collections.abc import Callable
from functools import partial

from proofplay_dagster.days import DAY_MS, HOUR_MS
from proofplay_dagster.simulator.screen import Screen

Span = tuple[int, int]
_MINUTE_MS = 60_000
_FOREVER_MS = 2**62


def _morning(screen: Screen, opens_ms: int) -> int:
    return opens_ms + screen.random.randrange(HOUR_MS // 2, 2 * HOUR_MS)


def _during(screen: Screen, part: object, switch: str, start_ms: int, length_ms: int) -> Span:
    screen.at(start_ms, partial(setattr, part, switch, True))
    screen.at(start_ms + length_ms, partial(setattr, part, switch, False))
    return start_ms, start_ms + length_ms


def _offline(screen: Screen, start_ms: int, length_ms: int) -> Span:
    return _during(screen, screen.link, "is_down", start_ms, length_ms)


def _cut_power(screen: Screen, cut_ms: int) -> Span:
    back_ms = cut_ms + screen.random.randrange(_MINUTE_MS, 30 * _MINUTE_MS)
    screen.at(cut_ms, screen.cut_power)
    screen.at(back_ms, screen.power_on)
    return cut_ms, back_ms


def offline_six_hours(screen: Screen, opens_ms: int) -> Span:
    return _offline(screen, _morning(screen, opens_ms), 6 * HOUR_MS)


def lost_answers(screen: Screen, opens_ms: int) -> Span:
    screen.link.lost_answers = 0.3
    return opens_ms, _FOREVER_MS


def torn_line(screen: Screen, opens_ms: int) -> Span:
    start_ms, end_ms = _offline(screen, _morning(screen, opens_ms), HOUR_MS)  # So that files are waiting.
    screen.at(end_ms - _MINUTE_MS, screen.tear_a_line)
    return start_ms, end_ms


def power_cut(screen: Screen, opens_ms: int) -> Span:
    return _cut_power(screen, _morning(screen, opens_ms))


def clock_in_1970(screen: Screen, opens_ms: int) -> Span:
    screen.boot_clock = lambda true_ms: 0
    return opens_ms, _FOREVER_MS


def clock_83_days_behind(screen: Screen, opens_ms: int) -> Span:
    screen.boot_clock = lambda true_ms: true_ms - 83 * DAY_MS
    return opens_ms, _FOREVER_MS


def clock_stepped_in_mid_play(screen: Screen, opens_ms: int) -> Span:
    """Offline and 83 days behind, until NTP alone gets through. Then the power goes."""
    clock_83_days_behind(screen, opens_ms)
    step_ms = _morning(screen, opens_ms)
    screen.at(step_ms, screen.machine.set_clock)
    _, back_ms = _cut_power(screen, step_ms + HOUR_MS)
    return _offline(screen, opens_ms, back_ms - opens_ms)


def offline_in_1970(screen: Screen, opens_ms: int) -> Span:
    clock_in_1970(screen, opens_ms)
    return _offline(screen, opens_ms, 6 * HOUR_MS)


def clock_never_known(screen: Screen, opens_ms: int) -> Span:
    """Offline with a plausible but wrong clock from power-on to power cut. Nobody can date these lines."""
    screen.boot_clock = lambda true_ms: true_ms - DAY_MS
    _, back_ms = _cut_power(screen, _morning(screen, opens_ms))
    return _offline(screen, opens_ms, back_ms - opens_ms)


def crash_while_offline(screen: Screen, opens_ms: int) -> Span:
    start_ms, end_ms = _offline(screen, _morning(screen, opens_ms), 2 * HOUR_MS)
    screen.at(start_ms + HOUR_MS, screen.restart_agent)
    return start_ms, end_ms


def lost_requests(screen: Screen, opens_ms: int) -> Span:
    screen.link.lost_requests = 0.3
    return opens_ms, _FOREVER_MS


def captive_portal(screen: Screen, opens_ms: int) -> Span:
    return _during(screen, screen.link, "is_captive", _morning(screen, opens_ms), 3 * HOUR_MS)


def read_only_card(screen: Screen, opens_ms: int) -> Span:
    """With lines from 1970 on it, which the agent then cannot correct, so the server must."""
    clock_in_1970(screen, opens_ms)
    _offline(screen, opens_ms, 2 * HOUR_MS)
    return _during(screen, screen.machine.card, "is_read_only", opens_ms + HOUR_MS, 3 * HOUR_MS)


def offline_for_a_weekend(screen: Screen, opens_ms: int) -> Span:
    return _offline(screen, _morning(screen, opens_ms), 62 * HOUR_MS)


FAULTS: dict[str, Callable[[Screen, int], Span]] = {
    fault.__name__: fault
    for fault in (
        offline_six_hours,
        lost_answers,
        torn_line,
        power_cut,
        clock_in_1970,
        clock_83_days_behind,
        clock_stepped_in_mid_play,
        offline_in_1970,
        clock_never_known,
        crash_while_offline,
        lost_requests,
        captive_portal,
        read_only_card,
        offline_for_a_weekend,
    )
}
