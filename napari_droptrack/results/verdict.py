"""The verdict on a result: whether its figures can be used as they are."""

from typing import NamedTuple

RELIABLE, CHECK, UNRELIABLE = LEVELS = ("reliable", "check", "unreliable")


class Verdict(NamedTuple):
    level: str  # one of LEVELS
    reason: str  # a clause, such as "12 of 40 outlines are doubtful"
    advice: str = ""  # a clause that says what to do next

    @property
    def explanation(self) -> str:
        """The reason and the advice as sentences."""
        clauses = filter(None, (self.reason, self.advice))
        return " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses)

    def __str__(self) -> str:
        advice = f" {self.advice[0].upper()}{self.advice[1:]}." if self.advice else ""
        return f"{self.level.capitalize()}: {self.reason}.{advice}"
