"""What every world provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from hashlib import sha256
from textwrap import dedent
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from hierrl.config.schema import Block, Steps, Whole
from hierrl.errors import InputError, located
from hierrl.mdp.model import MDP
from hierrl.worlds.tiles import Tile

if TYPE_CHECKING:
    from hierrl.worlds.imported.wins import WinRule

DEFAULT_MAX_STATES = 5_000_000
MaxStates = Annotated[Whole, Field(ge=1, le=50_000_000)]


@dataclass(frozen=True, eq=False)
class World:
    """An MDP, and the means to look at its states. `positions` and `boards` take an array."""

    mdp: MDP
    describe: Callable[[int], str]
    name: Callable[[int], Any] = int  # a state as a user would name it in Python
    positions: Callable[[np.ndarray], np.ndarray] | None = None  # int[n, 2]: the agent's (x, y)
    boards: Callable[[np.ndarray], np.ndarray] | None = None  # uint8[n, W, H, 3]: see `tiles`
    default_reward: Mapping[str, float] = field(default_factory=lambda: {"goal": 10.0})
    notes: tuple[str, ...] = ()  # what a reader of any result on this world should know
    win_rule: "WinRule | None" = None  # where hierrl had to work out what a win is
    locate: Callable[[Any], int] | None = None  # the state that a live environment is in
    live_actions: Sequence[Any] | None = None  # what to pass to its `step`, if not 0, 1, 2...
    cell_of: Callable[[Any], tuple[int, int]] | None = None  # the agent's (x, y), from a `name`
    to_scale: bool = True  # false if walls take up room in `boards`, so `positions` are not cells
    name_final: Callable[[int, Any], Any] | None = None  # from an edge and its label's `final`
    last_position: Callable[[int], np.ndarray | None] | None = None  # after an edge that ends
    letters: Mapping[str, str] = field(default_factory=dict)  # the event behind a map's letter
    has_layouts: bool = False  # it is one of many, chosen by `layout_seed`
    beneath: tuple["World", np.ndarray | slice] | None = None  # and its state behind each of ours

    @property
    def all_notes(self) -> list[str]:
        return [*([f"A win is {self.win_rule}."] if self.win_rule else []), *self.notes]

    def final_name(self, edge: int) -> Any:
        """Return the state that an edge ends the episode in, as `name` would; None if unknown."""
        final = (
            self.mdp.labels.finals[self.mdp.tables.label[edge]] if self.mdp.labels.finals else None
        )
        return self.name_final(edge, final) if self.name_final else final

    @cached_property
    def cells(self) -> np.ndarray:
        """int64[S]: the agent's cell in each state, as x << 32 | y."""
        states: Any = np.arange(self.mdp.n_states)
        if self.cell_of is None or self.positions is None:
            raise InputError("events: this world has no cells. Give a `function`.")
        xy = (
            self.positions(states)
            if self.to_scale
            else [self.cell_of(self.name(s)) for s in states]
        )
        return np.array(xy, np.int64) @ [1 << 32, 1]

    @cached_property
    def _goal_mask(self) -> np.ndarray:
        if self.boards is None or not self.to_scale:
            return np.zeros((0, 0), bool)
        return self.boards(np.zeros(1, int))[0, ..., 0] == Tile.GOAL

    @property
    def has_goal_cells(self) -> bool:
        return bool(self._goal_mask.any())

    @cached_property
    def _manhattan(self) -> np.ndarray:
        from scipy.ndimage import distance_transform_cdt

        return distance_transform_cdt(~self._goal_mask, "taxicab")

    def manhattan(self, cells: np.ndarray) -> np.ndarray:
        """Return each cell's Manhattan distance to the nearest goal cell."""
        return self._manhattan[cells >> 32, cells & 0xFFFFFFFF]


def first_two(name: Any) -> tuple[int, int]:
    """`World.cell_of`, where a state's name starts with x and y."""
    return name[0], name[1]


def _own_code(env: Any) -> int:
    return getattr(getattr(env.unwrapped, "episode", None), "code", -1)


def locator(codes: np.ndarray, code_of: Callable[[Any], int] = _own_code) -> Callable[[Any], int]:
    """Return `World.locate` for a world whose states have these codes."""
    order = cache(codes.argsort)

    def locate(env: Any) -> int:
        code = code_of(env)
        s = order()[min(int(codes.searchsorted(code, sorter=order())), codes.size - 1)]
        if codes[s] != code:
            raise InputError(
                f"{env} is in no state of the model. Make it with the same keys, and "
                "reset it with any layout_seed."
            )
        return int(s)

    return locate


class WorldSpec(Block, ABC):
    """The `environment` block of a config."""

    name: str
    max_steps: Steps | None = None
    max_states: MaxStates | None = DEFAULT_MAX_STATES

    needs_a_win: ClassVar[bool] = True  # a drawn world with none is a mistake in the drawing

    @cached_property
    def fingerprint(self) -> str:
        """Two maps can have one MDP and yet look different to a network, so this names the text."""
        keys = {key: value for key, value in self.as_config().items() if key != "max_states"}
        return sha256(json.dumps(keys, sort_keys=True).encode()).hexdigest()

    @property
    def layout_seeds(self) -> tuple[int, ...]:
        """Empty unless the config asks for several layouts."""
        return ()

    @property
    def most_states(self) -> int:
        return self.max_states or DEFAULT_MAX_STATES

    def inlined(self, read: Callable[[str], str]) -> Self:
        """Return the block with its files read in, so that it can be rerun anywhere."""
        return self

    def names_code(self) -> bool:
        """Whether building it imports or calls code that the config names."""
        return False

    @abstractmethod
    def build(self) -> World: ...

    def _inline(self, key: str, read: Callable[[str], str], tidy: Callable[[str], str]) -> Self:
        """Replace `<key>_file` by its text under `key`. `tidy` also checks that the text parses."""
        text, file = getattr(self, key), getattr(self, f"{key}_file")
        if text is not None and file is not None:
            raise InputError(f"environment: give `{key}` or `{key}_file`, not both.")
        place = f"environment.{key}"
        if file is not None:
            with located(f"{place}_file"):
                text = read(file)
            place = f"{place}_file: {file}"
        if text is None:
            return self
        with located(place):
            text = tidy(text)
        return self.model_copy(update={key: "\n".join(rows_of(text)) + "\n", f"{key}_file": None})


def rows_of(text: str) -> list[str]:
    """Return a drawing's rows, without indentation, trailing spaces or blank lines around."""
    lines = (line.rstrip() for line in text.replace("\N{NO-BREAK SPACE}", " ").splitlines())
    return dedent("\n".join(lines)).strip("\n").split("\n")


def read_drawing(
    text: str, values: Mapping[str, int], cure: Callable[[str], str], most_cells: int
) -> np.ndarray:
    """Return a rectangle of characters as uint8[height, width], by each symbol's value."""
    rows = rows_of(text)
    if rows == [""]:
        raise InputError("it is empty. Draw one row per line (in YAML, after `|`).")
    if (len(rows) + 2) * (len(rows[0]) + 2) > most_cells:
        raise InputError(f"larger than the limit of {most_cells:,} cells, with a border.")
    allowed = set(values)
    for y, row in enumerate(rows, start=1):
        if not allowed.issuperset(row):
            x, symbol = next((x, c) for x, c in enumerate(row, start=1) if c not in allowed)
            what = {" ": "space", "\t": "tab"}.get(symbol, f"symbol {symbol!r}")
            folded = " In YAML, start a drawing with `|`." if len(rows) == 1 else ""
            raise InputError(f"row {y}, column {x}: unexpected {what}. {cure(symbol)}{folded}")
        if len(row) != len(rows[0]):
            raise InputError(
                f"row {y} has {len(row)} cells, but row 1 has {len(rows[0])}. "
                "Make every row the same length."
            )
    table = {ord(symbol): value for symbol, value in values.items()}
    cells = "".join(rows).translate(table).encode("latin-1")
    return np.frombuffer(cells, np.uint8).reshape(len(rows), -1)


def holds(drawing: np.ndarray, symbols: str) -> np.ndarray:
    wanted = np.zeros(256, bool)
    wanted[list(symbols.encode())] = True
    return wanted[drawing]
