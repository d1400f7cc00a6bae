"""A page of sections as one HTML file that loads nothing and runs nothing."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2
from matplotlib import style
from matplotlib.figure import Figure

from fastelm._report.tables import Table
from fastelm._runtime.text import terminal_text

_STYLE = {
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for any script
    "svg.hashsalt": "fastelm",  # the same results give the same file
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
}
_DRAWING = threading.Lock()  # Matplotlib's settings are global


@dataclass(frozen=True)
class Picture:
    """A figure with its caption. `draw` runs under the page's style, not the caller's."""

    draw: Callable[[], Figure]
    caption: str

    def svg(self) -> bytes:
        buffer = io.BytesIO()
        with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            self.draw().savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
        return buffer.getvalue()


@dataclass(frozen=True)
class Folded:
    """A table that is closed until the reader asks for it."""

    summary: str
    table: Table


Block = str | Table | Picture | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def render_page(title: str, sections: Sequence[Section]) -> str:
    """The page's HTML, with all text escaped and the figures embedded."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["printable"] = terminal_text
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(title=title, sections=sections)
