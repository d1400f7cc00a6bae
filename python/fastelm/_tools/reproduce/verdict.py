"""A paper's claim, what a run makes of it, and why."""

import textwrap
from typing import NamedTuple

LINE_LENGTH = 100


class Verdict(NamedTuple):
    claim: str
    verdict: str
    evidence: str

    def __str__(self) -> str:
        """The claim as a question, with the answer indented below it, for a terminal."""
        answer = textwrap.fill(f"{self.verdict}. {self.evidence}", LINE_LENGTH - 2)
        return f"{self.claim}?\n{textwrap.indent(answer, '  ')}"
