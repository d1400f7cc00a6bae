"""What all figures share: their size, their colours and the look of each activation."""

import colorsys
import zlib
from typing import Any

from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from fastelm._backend.activation import activations
from fastelm._runtime.text import terminal_text
from fastelm._selection.synonyms import function_label

# Okabe and Ito's palette, which colour-blind readers can tell apart, less its faint yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
GREY, INK = "#b4b8bd", "#30343a"
PAGE_WIDTH = 10.5  # inches

_HUES = (*COLOURS, "#6a3d9a", "#8c564b", "#8a9a1b", "#b2182b", "#17a2a8")
_SHADES = ((1.0, "solid"), (0.72, "dashed"), (0.5, "dotted"))  # brightness, and line style
_FAMILIAR = ("mish", "relu", "sigmoid", "tanh", "gelu", "swish", "elu", "softplus", "sine")
_PLACES = {
    label: place
    for place, label in enumerate(dict.fromkeys(map(function_label, (*_FAMILIAR, *activations()))))
}


def new_figure(height: float, width: float = PAGE_WIDTH) -> Figure:
    """A figure that pyplot does not track, so it needs no display and no closing."""
    return Figure(figsize=(width, height), layout="constrained")


def short_name(name: object, limit: int = 24) -> str:
    """One printable line of at most `limit` characters; the middle of a long name goes."""
    text, half = terminal_text(str(name)), (limit - 1) // 2
    return text if len(text) <= limit else f"{text[:half]}…{text[-half:]}"


def look_of(activation: str) -> dict[str, Any]:
    """A colour and a line style that depend on the function alone, and so hold in every figure.

    There are more functions than hues that the eye can separate, so each hue comes in three shades
    with a line style each. A function outside the usual list gets a hue from its name.
    """
    label = function_label(activation)
    if label not in _PLACES:
        hue = zlib.crc32(label.encode(errors="replace")) / 2**32
        return {"color": to_hex(colorsys.hsv_to_rgb(hue, 0.9, 0.75)), "linestyle": "dashdot"}
    shade, place = divmod(_PLACES[label], len(_HUES))
    brightness, linestyle = _SHADES[shade]
    red, green, blue = (brightness * part for part in to_rgb(_HUES[place]))
    return {"color": to_hex((red, green, blue)), "linestyle": linestyle}
