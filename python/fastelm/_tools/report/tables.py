"""Tables of text, and their terminal, Markdown and LaTeX forms, where no cell becomes markup."""

import math
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from fastelm._runtime.text import aligned, terminal_text

MISSING = "n/a"

# An underscore between two letters is plain text in CommonMark, so `hard_tanh` stays as it is.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|~$@]|:(?=\S)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_MINUS = re.compile(r"^-(?=\d)")
_LATEX = str.maketrans(
    {char: "\\" + char for char in "{}$&#_%"}
    # A row that starts with [ or * would be read as an option of the \\ before it.
    | {char: "{" + char + "}" for char in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "†": r"$^\dagger$",
        "±": r"$\pm$",
    }
)


def with_daggers(names: Iterable[str], notes: Mapping[str, str]) -> dict[str, str]:
    """Each name's heading, with a dagger if it has a note."""
    return {name: name + "†" * (name in notes) for name in names}


def footnotes_on(names: Container[str], notes: Mapping[str, str]) -> list[str]:
    return [f"† {name}: {note}" for name, note in notes.items() if name in names]


def number(value: float, form: str) -> str:
    """`value` in the format `form`, or a placeholder if there is none."""
    return format(value, form) if math.isfinite(value) else MISSING


@dataclass(frozen=True)
class Cell:
    """Text that may be set in bold (the best) or given an arrow (significantly worse than it)."""

    text: str
    best: bool = False
    worse: bool = False

    @property
    def marked(self) -> str:
        return self.text + "↓" * self.worse

    def markdown(self) -> str:
        text = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", self.text).translate(_ENTITIES)
        return f"**{text}**" if self.best else text + "↓" * self.worse

    def latex(self) -> str:
        text = re.sub("-(?=-)", "-{}", self.text.translate(_LATEX))
        text = _MINUS.sub("$-$", text)
        return rf"\textbf{{{text}}}" if self.best else text + r"\rlap{$^\downarrow$}" * self.worse


class TextTable:
    """A header and rows. The first `n_labels` columns are words, and the rest numbers."""

    def __init__(
        self, header: Sequence[object], rows: Iterable[Sequence[object]], n_labels: int = 1
    ) -> None:
        self.header, *self.rows = (
            [cell if isinstance(cell, Cell) else Cell(terminal_text(str(cell))) for cell in row]
            for row in (header, *rows)
        )
        self.n_labels = n_labels

    def __str__(self) -> str:
        """Aligned columns for a terminal."""
        rows = [[cell.text for cell in row] for row in (self.header, *self.rows)]
        return "".join(f"{line}\n" for line in aligned(rows, range(self.n_labels)))

    def markdown(self) -> str:
        """A GitHub-flavoured Markdown table."""
        lines = [[cell.markdown() for cell in row] for row in (self.header, *self.rows)]
        lines.insert(1, self._alignments(":--", "--:"))
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self, groups: Sequence[str] = (), footnotes: Sequence[str] = ()) -> str:
        """A `tabular` for the package booktabs. `groups` head equal runs of the number columns."""
        header, *rows = (
            " & ".join(cell.latex() for cell in row) + r" \\" for row in (self.header, *self.rows)
        )
        lines = [rf"\begin{{tabular}}{{{''.join(self._alignments('l', 'r'))}}}", r"\toprule"]
        if groups:
            span = (len(self.header) - self.n_labels) // len(groups)
            names = (Cell(terminal_text(name)).latex() for name in groups)
            cells = [rf"\multicolumn{{{span}}}{{c}}{{{name}}}" for name in names]
            starts = range(self.n_labels + 1, len(self.header) + 1, span)
            lines.append(" & ".join([""] * self.n_labels + cells) + r" \\")
            lines.append(" ".join(rf"\cmidrule(lr){{{at}-{at + span - 1}}}" for at in starts))
        lines += [header, r"\midrule", *rows, r"\bottomrule"]
        for note in (Cell(terminal_text(note)).latex() for note in footnotes):
            lines.append(rf"\multicolumn{{{len(self.header)}}}{{p{{0.9\linewidth}}}}{{{note}}} \\")
        return "\n".join([*lines, r"\end{tabular}"]) + "\n"

    def _alignments(self, left: str, right: str) -> list[str]:
        return [left] * self.n_labels + [right] * (len(self.header) - self.n_labels)
