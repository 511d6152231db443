"""The registry of worlds. Each is a config block that builds a `World`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hierrl.worlds.base import WorldSpec

# name: (its block, what it is). Blocks are imported on first use, since some are slow to load.
WORLDS = {
    "maze": ("grid.world:BuiltInGrid", "the paper's single-path maze, with four balls"),
    "maze-plain": ("grid.world:BuiltInGrid", "the same maze without its balls"),
    "3door": ("grid.world:BuiltInGrid", "three routes to the goal, behind locked doors"),
    "4door": ("grid.world:BuiltInGrid", "three routes; the shortest pays the least on the way"),
    "grid": ("grid.world:CustomGrid", "your own map, from `map` or `map_file`"),
    "pacman": ("pacman.world:Pacman", "the paper's Pacman board, or a CS188 `layout_file`"),
    "office": ("office:Office", "twelve rooms with coffee and mail, for reward machines"),
    "gymnasium": ("imported.spec:Gymnasium", "any finite environment with its wrappers, by `id`"),
    "function": ("function:Function", "your own Python function of state and action"),
}


def world_block(name: str) -> type["WorldSpec"]:
    return resolve_name(f"{__name__}.{WORLDS[name][0]}")
