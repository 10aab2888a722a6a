"""The verdict on a result: whether its figures can be used as they are."""

from typing import NamedTuple

RELIABLE, CHECK, UNRELIABLE = LEVELS = ("reliable", "check", "unreliable")


class Verdict(NamedTuple):
    level: str  # one of LEVELS
    reason: str  # a clause, such as "12 of 40 outlines are doubtful"
    advice: str = ""  # a clause that says what to do next

    @property
    def note(self) -> str:
        """The reason and the advice, as they stand among a result's notes."""
        return f"{self.reason}: {self.advice}" if self.advice else self.reason

    def __str__(self) -> str:
        sentences = (f"{part[0].upper()}{part[1:]}." for part in self if part)
        return " ".join(sentences)
