"""The configs that ship with hierrl."""

from pathlib import Path


def bundled_configs() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # They have one home, the checkout's configs/, which the wheel carries inside the package.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"), key=lambda f: f.stem)}
