"""Which endings are wins. A wrapper's reward decides that only if nothing else can."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from hierrl.mdp.enumeration import Listing
from hierrl.worlds.imported.probe import Kind, Probe
from hierrl.worlds.imported.taps import Ending, Totals

_NATIVE, _OUTERMOST = 0, -1


class WinRule(NamedTuple):
    words: str  # completes "A win is ..."
    by: Literal["verdict", "success", "amount"] = "verdict"
    layer: int = _NATIVE  # whose reward an amount is. Only an ending that it made can win
    above: float = -np.inf

    def __str__(self) -> str:
        return self.words

    def accepts(self, ending: Ending, totals: Totals) -> bool:
        if ending.cut or ending.verdict is not None or self.by == "verdict":
            return bool(ending.verdict)
        if self.by == "success":
            return bool(ending.success)
        return ending.own == (self.layer == _NATIVE) and (totals[self.layer] or 0) > self.above


def _by_amount(
    endings: Sequence[Any], steps: Sequence[Kind], layer: int, late: set[Kind]
) -> WinRule | None:
    """A bonus that any step could earn makes no win, so an ending must stand out from the steps."""
    who = "the environment" if layer == _NATIVE else "a wrapper"

    def paying_over(amount: float) -> WinRule:
        return WinRule(
            f"an ending at which {who} pays more than {amount:g}", "amount", layer, amount
        )

    usual = [kind[1][layer] or 0.0 for kind in steps] or [0.0]
    if any((kind[1][layer] or 0.0) > max(*usual, 0.0) for kind in endings):
        return paying_over(max(*usual, 0.0))
    endings = [kind for kind in endings if kind not in late]
    amounts = [kind[1][layer] or 0.0 for kind in endings]
    if not amounts or (steps and max(amounts) < min(usual) and max(amounts) <= 0):
        return None
    low, high = min(amounts), max(amounts)
    one_place = len({kind[2].sight for kind in endings}) == 1
    if low == high or (one_place and high - low <= max(usual) - min(usual)):
        return WinRule(f"any ending by {who}, since none stands out", "amount", layer)
    return paying_over((low + high) / 2)


def _idle_kinds(listing: Listing, probe: Probe) -> set[Any]:
    """Return the endings of starts that are themselves ending cells, where nothing is decided."""
    idle = set()
    for s in range(listing.start_probability.size):
        found = [listing.distribution(s, a) for a in range(listing.n_actions)]
        kinds = {kind for outcomes in found for _, kind in outcomes}
        ending = next(iter(kinds))[2]
        if len(kinds) == 1 and ending and ending.sight == probe.start_sights[listing.states[s]]:
            idle |= kinds
    return idle


def win_rule(
    listing: Listing, probe: Probe, given: bool, depth: np.ndarray | None
) -> tuple[WinRule | None, set[Kind]]:
    """Return the rule, and the kinds of transition that win.

    `given` says that the config has `won`. `depth` is each state's time, if a clock is state.
    """
    kinds: list[Any] = [listing.kinds[i] for i in np.unique(listing.kind)]
    steps = [kind for kind in kinds if kind[2] is None]
    endings = [kind for kind in kinds if kind[2] and not kind[2].cut]
    undecided = [kind for kind in endings if kind[2].verdict is None]
    idle, late = set[Any](), set[Any]()  # late: they come at the last moment only, as time-outs do
    rule: WinRule | None
    if given or any(kind[2].verdict for kind in endings):
        rule = WinRule("what `environment.won` accepts" if given else str(probe.family.win_rule))
    elif any(kind[2].success is not None for kind in undecided):
        rule = WinRule("an ending whose `info` reports success", "success")
    else:
        if depth is not None:
            sooner = np.unique(listing.kind[depth[listing.pair // listing.n_actions] < depth.max()])
            late = set(endings).difference(listing.kinds[i] for i in sooner)
        idle = _idle_kinds(listing, probe) if steps else idle
        own = [kind for kind in undecided if kind[2].own and kind not in idle]
        others = [kind for kind in undecided if not kind[2].own]
        rule = _by_amount(own, steps, _NATIVE, late) or _by_amount(others, steps, _OUTERMOST, late)
    wins = {k for k in endings if k not in idle and rule and rule.accepts(k[2], k[1])}
    wins -= late if rule and rule.above <= 0 and wins - late else set()
    places = {kind[2].sight for kind in wins}
    return rule, wins | {kind for kind in idle if kind[2].sight in places}
