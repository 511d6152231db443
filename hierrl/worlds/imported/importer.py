"""From a live environment to a `World`."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from hierrl.errors import InputError
from hierrl.mdp.enumeration import Happening, Listing, assemble, list_transitions
from hierrl.usercode.blame import user_error
from hierrl.usercode.draws import UnlistableError
from hierrl.usercode.generators import Dice
from hierrl.usercode.objects import reachable
from hierrl.usercode.process import refusing_torch_draws
from hierrl.usercode.sandbox import sandbox
from hierrl.worlds.base import World
from hierrl.worlds.imported.clocks import Clock, depths, find_clock, time_limit
from hierrl.worlds.imported.family import Family
from hierrl.worlds.imported.growth import Growth
from hierrl.worlds.imported.holders import Holders
from hierrl.worlds.imported.locating import Locator
from hierrl.worlds.imported.lockstep import Lockstep, MismatchError
from hierrl.worlds.imported.merging import merged
from hierrl.worlds.imported.probe import CUT, Kind, Probe
from hierrl.worlds.imported.slots import RemadeError, RestartError, Role, Slots
from hierrl.worlds.imported.stack import Stack, actions_of
from hierrl.worlds.imported.taps import differences, titles
from hierrl.worlds.imported.values import is_inert
from hierrl.worlds.imported.wins import win_rule

NO_TIME_LIMIT = 1000  # the steps allowed in an environment that sets no limit of its own

_FAMILIES = {
    "minigrid.minigrid_env.MiniGridEnv": "minigrid:MiniGrid",
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv": "toy_text:FrozenLake",
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv": "toy_text:CliffWalking",
    "gymnasium.envs.toy_text.taxi.TaxiEnv": "toy_text:Taxi",
}


def family_of(env: Any) -> Family:
    for kind in type(env.unwrapped).__mro__:
        if name := _FAMILIES.get(f"{kind.__module__}.{kind.__name__}"):
            return resolve_name(f"{__package__}.{name}")(env.unwrapped)
    return Family(env.unwrapped)


@dataclass(frozen=True)
class Request:
    layout_seed: int
    fixed_reset: bool
    won: Callable[[Any], Any] | None
    max_steps: int | None
    max_states: int


def _probe(env: Any, request: Request, by_value: set[type], cleanup: ExitStack) -> Probe:
    dice = Dice(request.layout_seed)
    box = cleanup.enter_context(sandbox((env, request.won), dice))
    copy, won = box.root
    family = family_of(copy)
    family.instrument(cleanup, dice, request.layout_seed)
    stack = Stack(copy, family)
    stack.inner.np_random = dice.modern
    code = box.code | stack.ours
    named = [value for _, values, names in box.variables for value in map(values.get, names)]
    before = reachable([copy, *named], lambda value: id(value) in code or is_inert(value))
    seed = request.layout_seed if request.fixed_reset else None

    def first_reset() -> None:
        family.make_observations()
        with dice.fixed_by(request.layout_seed):
            result = stack.reset(seed=request.layout_seed)
        if not (type(result) is tuple and len(result) == 2):
            raise InputError("its `reset` must return an observation and info, as Gymnasium's do.")

    try:
        dice.call += 1
        dice.draws.replay(first_reset)
    except InputError:
        raise
    except Exception as error:
        raise user_error(error, "`reset`") from error
    family.after_reset()
    layers = dict(zip(titles(stack.layers), stack.layers, strict=True))
    one_layout = family.has_layouts or request.fixed_reset
    holders = Holders(layers, box.variables, code, {id(x): x for x in before}, by_value, one_layout)
    slots = Slots(holders, dice.draws.stop, cleanup)
    family.declare(slots)
    return Probe(stack, slots, family, dice, won, seed)


def _starts(probe: Probe) -> dict[Any, float]:
    try:
        probe.rehearse()
        return probe.starts()
    except InputError as error:
        if isinstance(error, UnlistableError) and probe.is_resetting:
            raise InputError(
                f"{error} To study the one start that layout_seed gives, set "
                "environment.fixed_reset to true."
            ) from None
        raise


def _search(probe: Probe, max_states: int) -> tuple[Listing, int | None, Lockstep]:
    """Return the listing, the time limit, and the check that it has passed."""
    probe.begin()
    starts = _starts(probe)
    growth, n_actions = Growth(probe, max_states), len(probe.stack.actions)
    with refusing_torch_draws():
        listing = list_transitions(
            growth.outcomes, starts, n_actions, max_states, growth.after_layer
        )
    probe.slots.restore(probe.first_state)
    probe.slots.check()
    for paid in {total for _, totals, _ in listing.kinds[1:] for total in totals if total}:
        if not np.isfinite(paid):
            raise InputError(f"it pays {paid}. Pay a finite amount.")
    if depths(listing) is not None:  # then a log that grows is bounded by the clock
        growth.look_for_endless_values(listing.states)
    limit = time_limit(probe, listing)
    lockstep = Lockstep(probe, listing, limit)
    lockstep.check()
    return listing, limit, lockstep


def _settled_search(probe: Probe, max_states: int) -> tuple[Listing, int | None, Lockstep]:
    suspected = False
    while True:
        try:
            with suppress(RestartError):
                return _search(probe, max_states)
        except MismatchError:
            if suspected or not probe.slots.traced:
                raise
            suspected = True
            for slot in probe.slots.traced:
                slot.role = Role.STATE


def _contents(probe: Probe, listing: Listing) -> tuple[np.ndarray, list[Hashable]]:
    """Return a class for each state, by its content alone; and the content of each class."""
    slots = probe.slots
    columns = np.array(listing.states, int).reshape(len(listing.states), -1).T
    plain = [[slots.plain(value) for value, _ in slot.examples] for slot in slots.state]
    for column, values in zip(columns, plain, strict=True):
        first: dict[Hashable, int] = {}
        column[:] = np.array([first.setdefault(x, n) for n, x in enumerate(values)])[column]
    numbers: dict[Hashable, int] = {}
    classes = [numbers.setdefault(row, len(numbers)) for row in map(tuple, columns.T.tolist())]
    return np.array(classes), [tuple(map(list.__getitem__, plain, row)) for row in numbers]  # type: ignore[call-overload]


def _reduced(
    probe: Probe, listing: Listing
) -> tuple[Listing, np.ndarray, Clock | None, int | None]:
    """Merge equal states, and drop a clock that only truncates.

    Return the listing, the new number of each old state, a clock that is state, and its last tick.
    """
    classes, contents = _contents(probe, listing)
    if len(contents) < classes.size and (fewer := merged(listing, classes)):
        listing = fewer
    else:
        contents, classes = [contents[c] for c in classes], np.arange(classes.size)
    depth = depths(listing)
    if depth is None or (clock := find_clock(depth, contents, probe.slots.state)) is None:
        return listing, classes, None, None
    last = int(depth.max()) + 1
    if fewer := merged(listing, clock.timeless, depth == last - 1):
        return fewer, clock.timeless[classes], None, last
    return listing, classes, clock, last


def _action_names(probe: Probe, lockstep: Lockstep) -> tuple[str, ...]:
    stack, own = probe.stack, dict[str, str]()
    with suppress(InputError):  # a wrapper may make continuous actions discrete
        inner = list(map(str, actions_of(stack.inner.action_space)))
        own = dict(zip(inner, probe.family.action_names(len(inner)) or (), strict=False))
    names = [own.get(action) for action in lockstep.inner_actions()] if own else [None]
    if None not in names and len(set(names)) == len(names):
        return tuple(map(str, names))
    return tuple(str(np.asarray(a).tolist()).replace(",", "") for a in stack.actions)


def _notes(probe: Probe, listing: Listing, clock: Clock | None, look_alike: bool) -> list[str]:
    notes = []
    if clock is not None:
        notes.append(f"The clock {clock.name} changes what happens, so it is part of the state.")
    if any(listing.kinds[kind][2] == CUT for kind in np.unique(listing.kind)):
        notes.append("A truncation that depends on the state counts as a loss.")
    if sampled := ", ".join(slot.name for slot in probe.slots.sampled):
        notes.append(
            f"Left out of the state on the evidence of samples: {sampled}. Other values changed "
            f"nothing in {probe.trials:,} trials."
        )
    if look_alike:
        notes.append(
            "Some states look alike to the agent. The answers are for one that can tell them apart."
        )
    return notes


def _world(probe: Probe, request: Request) -> World:
    raw, limit, lockstep = _settled_search(probe, request.max_states)
    listing, classes, clock, last_tick = _reduced(probe, raw)
    family, layers = probe.family, probe.stack.taps.events
    rule, wins = win_rule(listing, probe, request.won is not None, clock and clock.depth)
    kinds = [listing.kinds[kind] for kind in np.unique(listing.kind)]
    added = {totals: differences(totals) for _, totals, _ in kinds}
    coded = tuple(e for i, e in enumerate(layers) if not i or any(x[i] for x in added.values()))

    def meaning(kind: Kind) -> Happening:
        paid = tuple(zip(layers, added[kind[1]], strict=True))
        return Happening(kind[0], paid, kind in wins, kind[2] and kind[2].final)

    own_limit = min(filter(None, (limit, last_tick)), default=NO_TIME_LIMIT)
    mdp = assemble(
        listing,
        meaning,
        actions=_action_names(probe, lockstep),
        events=(*coded, "goal", *family.events, "step"),
        max_steps=request.max_steps or own_limit,
        coded=coded,
    )
    notes = family.notes(request.layout_seed)
    if request.fixed_reset:
        notes.append(f"Every episode starts as layout_seed {request.layout_seed} starts it.")
    notes += _notes(probe, listing, clock, lockstep.look_alike(classes))
    kept = [probe.kept[state] for state in listing.states]
    subgoals = np.array(kept) if family.has_layouts else None
    plain_goal = len(coded) == 1 and (mdp.labels.count("native") == mdp.labels.wins).all()
    is_stock = family.is_stock() and plain_goal
    probe.slots.leave()
    views = family.views(kept, lambda s: probe.slots.load(listing.states[s]))
    return World(
        replace(mdp, subgoals=subgoals, timeless=clock and clock.timeless),
        **views,
        name_final=lambda edge, final: family.name_final(views["name"], mdp.source[edge], final),
        default_reward={"goal": 10.0} if is_stock else dict.fromkeys(coded, 1.0),
        notes=tuple(notes),
        win_rule=rule if wins else None,
        locate=Locator(probe.slots, raw.states, classes),
        has_layouts=family.has_layouts or request.fixed_reset,
        live_actions=probe.stack.actions,
    )


def import_environment(env: Any, request: Request) -> World:
    by_value: set[type] = set()
    while True:
        try:
            with ExitStack() as cleanup:
                return _world(_probe(env, request, by_value, cleanup), request)
        except RemadeError as remade:
            by_value.add(remade.kind)
