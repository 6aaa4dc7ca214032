"""What all figures share: their style, and becoming an image that needs no file and no network."""

import base64
import io
import warnings
from dataclasses import dataclass
from typing import Any

from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a class name is a dollar sign
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.prop_cycle": cycler(
        color=["#1f5fa8", "#e08a1e", "#2e8b57", "#b8372f", "#7b5aa6", "#777777"]
    ),
}
_LONGEST_NAME = 28
_DASHES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (5, 4)), (0, (1, 3)))


@dataclass(frozen=True)
class Image:
    address: str
    alt: str
    note: str = ""  # what was left out


def new_axes(title: str, width: float = 4.6, height: float = 3.0) -> Axes:
    axes = Figure(figsize=(width, height)).subplots()
    axes.set_title(title, loc="left", fontweight="bold")
    return axes


def line_style(index: int) -> dict[str, Any]:
    """Each line has its own dashes and a smaller marker than the last, so that none hides one."""
    index %= len(_DASHES)
    return {"ls": _DASHES[index], "marker": "osD^v*"[index], "ms": 8 - index, "mfc": "none"}


def legend_below(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(0, -0.18), ncols=3, columnspacing=1)


def shortened(name: object) -> str:
    """The middle goes, since long names often differ only at their ends."""
    text, half = str(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def image(axes: Axes, description: str, note: str = "") -> Image:
    """`description` tells someone who cannot see the figure what it shows."""
    buffer = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        axes.figure.savefig(buffer, format="svg", bbox_inches="tight")
    address = f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return Image(address, f"{axes.get_title('left')}. {description}", note)


def grid(axes: Axes, shades: Any, texts: Any, lines: list[Any], columns: list[Any]) -> None:
    """Cells shaded from 0 to 1, each with its text."""
    for y, row in enumerate(texts):
        for x, text in enumerate(row):
            colour = "white" if shades[y][x] > 0.6 else "black"
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=colour, fontsize=8)
    axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    axes.set_yticks([y + 0.5 for y in range(len(lines))], list(map(shortened, lines)))
    names = list(map(shortened, columns))
    slanted: Any = {"rotation": 35, "ha": "right"} if max(map(len, names)) > 6 else {}
    axes.set_xticks([x + 0.5 for x in range(len(names))], names, **slanted)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
