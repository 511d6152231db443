"""Fonts for the characters that matplotlib's own lacks, such as Chinese."""

from functools import cache

from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager, get_font


@cache
def _font_with(character: str) -> FontEntry | None:
    """Return an installed font that has it, or None if the usual one does, or none does."""
    if get_font(findfont(FontProperties())).get_char_index(ord(character)):
        return None
    regular_first = sorted(
        fontManager.ttflist, key=lambda f: (f.style != "normal", f.weight != 400, f.name)
    )
    # The Last Resort font has every character, as a box.
    real = (font for font in regular_first if not font.name.startswith("Last Resort"))
    return next((f for f in real if get_font(f.fname).get_char_index(ord(character))), None)


def fonts_for(text: str) -> list[FontEntry]:
    found = (_font_with(character) for character in text if not character.isascii())
    return list({font.name: font for font in found if font is not None}.values())
