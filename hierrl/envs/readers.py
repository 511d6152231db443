"""Reading the events of a live environment's steps, as its compiled model has them."""

from collections.abc import Callable, Mapping
from typing import Any

from hierrl.mdp.enumeration import Happening
from hierrl.mdp.labels import Occurrence
from hierrl.usercode.objects import Atom
from hierrl.worlds.base import World
from hierrl.worlds.imported.family import Family
from hierrl.worlds.imported.importer import family_of
from hierrl.worlds.imported.spec import Gymnasium
from hierrl.worlds.imported.taps import Taps, differences, layers_of, titles


class Model(Atom):
    """An environment's `World`, compiled on first need. Copies share it, and pickles leave it."""

    def __init__(self, layout_seed: int, won: Callable[[Any], Any] | None) -> None:
        self.layout_seed, self.won = layout_seed, won
        self._world: World | None = None
        self.potentials: Any = None

    def world(self, env: Any) -> World:
        if self._world is None:
            keys = {"env": env, "layout_seed": self.layout_seed, "won": self.won}
            spec = getattr(env.unwrapped, "world_spec", None) or Gymnasium(name="gymnasium", **keys)
            self._world = spec.build()
        return self._world

    def __deepcopy__(self, memo: Any) -> "Model":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.layout_seed, self.won)


class Reader:
    def __init__(self, env: Any, model: Model, family: Family, needs_wins: bool) -> None:
        self._env, self._model, self._needs_wins = env, model, needs_wins
        self._family, self._taps = family, Taps(family)
        layers = layers_of(env)
        for layer, title in zip(layers, titles(layers), strict=True):
            if (tapped := self._taps.tap(layer, title)) is not None:
                layer.step = tapped
        for name, method in family.methods().items():
            setattr(family.env, name, method)
        self.events = (*self._taps.events, "goal", *family.events, "step")
        self.has_layouts = family.has_layouts
        self.letters: Mapping[str, str] = {}
        self._state = 0
        if needs_wins and not (family.win_rule or model.won):
            model.world(env)  # now, so that a refusal does not come in mid-training

    def begin(self) -> None:
        self._family.after_reset()

    def subgoals(self) -> int | None:
        return self._family.subgoals()

    def _stepped(self, action: Any) -> tuple[Any, tuple[tuple[str, float], ...]]:
        self._taps.begin_step()
        result = self._env.step(action)
        self._taps.listening = False
        return result, tuple(
            zip(self._taps.events, differences(tuple(self._taps.totals)), strict=True)
        )

    def _is_win(self, info: Any) -> bool:
        ending = self._taps.ending(info, self._model.won)
        if ending.verdict is not None or not self._needs_wins:
            return bool(ending.verdict)
        rule = self._model.world(self._env).win_rule
        return rule is not None and rule.accepts(ending, tuple(self._taps.totals))

    def step(self, action: Any) -> tuple[Any, list[Occurrence]]:
        result, amounts = self._stepped(action)
        won = bool(result[2]) and self._is_win(result[4])
        return result, Happening(tuple(self._family.happened), amounts, won).occurrences()

    def ended_by(self, edge: int, observation: Any) -> bool:
        """Whether the episode has ended in the state that the model's edge ends it in."""
        mdp = self._model.world(self._env).mdp
        final = mdp.labels.finals[mdp.tables.label[edge]] if mdp.labels.finals else None
        return final in (None, self._family.final(observation))

    def state(self, action: Any) -> int:
        """Return the model's state after this action, or after a reset if it is None."""
        world = self._model.world(self._env)
        mdp, space = world.mdp, self._env.action_space
        if mdp.predictable and action is None:
            self._state = 0
        elif mdp.predictable and hasattr(space, "n") and space.shape == ():
            pair = self._state * mdp.n_actions + int(action) - int(space.start)
            self._state = int(mdp.tables.successor[pair])
        else:
            assert world.locate is not None
            self._state = world.locate(self._env)
        return self._state


class OwnReader(Reader):
    """For hierrl's own environments, which know their events."""

    def __init__(self, env: Any, model: Model) -> None:
        super().__init__(env, model, Family(env.unwrapped), needs_wins=False)
        self.events = (*env.unwrapped.episode.labels.events, *self._taps.events)

        self.letters = getattr(env.unwrapped, "letters", {})

    def subgoals(self) -> int | None:
        return self._env.unwrapped.episode.subgoals()

    def ended_by(self, edge: int, observation: Any) -> bool:
        return self._env.unwrapped.ended_in(self._model.world(self._env).final_name(edge))

    def step(self, action: Any) -> tuple[Any, list[Occurrence]]:
        result, amounts = self._stepped(action)
        paid = [(event, None, amount) for event, amount in amounts if amount]
        return result, [*self._env.unwrapped.episode.happened, *paid]

    def state(self, action: Any) -> int:
        locate = self._model.world(self._env).locate
        assert locate is not None
        return locate(self._env)


def reader_for(env: Any, model: Model, needs_wins: bool) -> Reader:
    if hasattr(env.unwrapped, "world_spec"):
        return OwnReader(env, model)
    return Reader(env, model, family_of(env), needs_wins)
