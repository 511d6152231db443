"""Boards as RGB images."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hierrl.worlds.tiles import LOCKED, NO_DIRECTION, OPEN, SCARED, Tile

PALETTE = ("#d7402b", "#2f9e55", "#2d74d0", "#8a4fc7", "#e3a908", "#7d838c")  # by `Colour`
_GROUND, _LINE = "#f7f6f2", "#dedcd4"
_FILLS = {Tile.WALL: "#3f4652", Tile.GOAL: "#2f9e55", Tile.LAVA: "#f0772b", Tile.UNSEEN: "#000000"}
_SIDE = 100  # sprites are drawn at this size, then shrunk


def _draw(pen: ImageDraw.ImageDraw, tile: int, colour: str, state: int) -> None:
    """Draw a tile. Those that have a direction are drawn facing east."""
    if tile == Tile.AGENT and state == NO_DIRECTION:
        pen.ellipse((20, 20, 80, 80), colour)
    elif tile == Tile.AGENT:
        pen.polygon([(18, 18), (86, 50), (18, 82)], colour)
    elif tile == Tile.GATE:
        pen.line([(34, 20), (68, 50), (34, 80)], colour, 12, "curve")
    elif tile == Tile.DOOR:
        pen.rectangle((6, 6, 94, 94), None if state == OPEN else colour, colour, 6)
        if state == LOCKED:
            pen.ellipse((40, 32, 60, 52), _GROUND)
            pen.rectangle((46, 48, 54, 70), _GROUND)
    elif tile == Tile.KEY:
        pen.ellipse((32, 12, 68, 48), None, colour, 10)
        pen.line([(50, 44), (50, 84), (68, 84)], colour, 10)
        pen.line([(50, 66), (68, 66)], colour, 9)
    elif tile == Tile.BALL:
        pen.ellipse((24, 24, 76, 76), colour)
    elif tile == Tile.BOX:
        pen.rectangle((20, 20, 80, 80), None, colour, 8)
        pen.line([(20, 46), (80, 46)], colour, 8)
    elif tile == Tile.BONUS:
        pen.polygon([(50, 14), (86, 50), (50, 86), (14, 50)], colour)
    elif tile == Tile.PELLET:
        pen.ellipse((38, 38, 62, 62), colour)
    elif tile == Tile.PACMAN:
        pen.pieslice((12, 12, 88, 88), 35, 325, colour)
    elif tile == Tile.GHOST:
        body = PALETTE[2 if state >= SCARED else 0]
        pen.rounded_rectangle((20, 14, 80, 86), 29, body, corners=(True, True, False, False))
        for x in (32, 54):
            pen.ellipse((x, 34, x + 14, 52), "white")
    elif tile == Tile.FLOOR:
        pen.rectangle((6, 6, 94, 94), None, colour, 2)
        if state > ord(" "):
            pen.text((50, 50), chr(state), colour, ImageFont.load_default(70), "mm")


@cache
def _sprite(tile: int, colour: int, state: int, size: int) -> np.ndarray:
    fill = _FILLS.get(tile)  # type: ignore[call-overload]
    image = Image.new("RGB", (_SIDE, _SIDE), fill or _GROUND)
    pen = ImageDraw.Draw(image)
    if fill is None:
        pen.rectangle((0, 0, _SIDE - 1, _SIDE - 1), None, _LINE, 2)
    _draw(pen, tile, PALETTE[colour % len(PALETTE)], state)
    if tile in (Tile.AGENT, Tile.GATE):
        image = image.rotate(-90 * state)
    return np.asarray(image.resize((size, size), Image.Resampling.LANCZOS))


def paint(board: np.ndarray, tile_size: int | None = None) -> np.ndarray:
    """Return uint8[height, width, 3]. By default the picture is at most about 640 pixels wide."""
    width, height = board.shape[:2]
    size = tile_size or min(max(640 // max(width, height), 1), 40)
    kinds, which = np.unique(board.astype(np.int32) @ [65536, 256, 1], return_inverse=True)
    sprites = np.array([_sprite(k >> 16, k >> 8 & 255, k & 255, size) for k in kinds.tolist()])
    return sprites[which].transpose(1, 2, 0, 3, 4).reshape(height * size, width * size, 3)
