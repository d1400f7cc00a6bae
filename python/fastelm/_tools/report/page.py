"""A page of sections as one HTML file that loads nothing and runs nothing."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2
from matplotlib import style
from matplotlib.figure import Figure

from fastelm._runtime.text import terminal_text
from fastelm._tools.report.tables import TextTable

_STYLE = {
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for any script
    "svg.hashsalt": "fastelm",  # the same results give the same file
    "pdf.fonttype": 42,  # TrueType, since publishers refuse the default Type 3 fonts
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
}
_UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
_DRAWING = threading.Lock()  # Matplotlib's settings are global


@dataclass(frozen=True)
class Picture:
    """A figure with its caption. `draw` runs under the page's style, not the caller's.

    `name` is that of its files in a study's folder.
    """

    draw: Callable[[], Figure]
    caption: str
    name: str

    def render(self, formats: Sequence[str]) -> dict[str, bytes]:
        """The figure as a file of each format, "svg" or "pdf"."""
        rendered = {}
        with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure = self.draw()
            for form in formats:
                buffer = io.BytesIO()
                figure.savefig(buffer, format=form, metadata=_UNDATED[form])
                figure.set_layout_engine("none")  # laying it out is half the cost, and is done
                rendered[form] = buffer.getvalue()
        return rendered


@dataclass(frozen=True)
class Folded:
    """A table that is closed until the reader asks for it."""

    summary: str
    table: TextTable


Element = str | TextTable | Picture | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Element]


def render_figures(
    sections: Sequence[Section], formats: Sequence[str] = ("svg",)
) -> dict[str, bytes]:
    """Every figure of the sections in each format, by the name of its file."""
    pictures = (block for each in sections for block in each.blocks if isinstance(block, Picture))
    return {
        f"{picture.name}.{form}": contents
        for picture in pictures
        for form, contents in picture.render(formats).items()
    }


def render_page(title: str, sections: Sequence[Section], figures: Mapping[str, bytes]) -> str:
    """The page's HTML, with all text escaped and the `figures` of `render_figures` embedded."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["printable"] = terminal_text
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["kind"] = lambda block: type(block).__name__
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(title=title, sections=sections, figures=figures)
