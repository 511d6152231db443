"""hierrl's worlds as Gymnasium environments, and a wrapper that pays a reward block in any."""

import gymnasium

from hierrl.envs.wrapper import EventReward

__all__ = ["EventReward"]

_GRIDS = {
    "Maze": "maze",
    "MazePlain": "maze-plain",
    "ThreeDoor": "3door",
    "FourDoor": "4door",
    "Grid": "grid",
}

for _id, _name in _GRIDS.items():
    gymnasium.register(f"hierrl/{_id}-v0", "hierrl.envs.grid:GridEnv", kwargs={"name": _name})
gymnasium.register("hierrl/Pacman-v0", "hierrl.envs.pacman:PacmanEnv")
gymnasium.register("hierrl/Office-v0", "hierrl.envs.model:ModelEnv", kwargs={"name": "office"})
gymnasium.register("hierrl/Function-v0", "hierrl.envs.model:ModelEnv", kwargs={"name": "function"})
