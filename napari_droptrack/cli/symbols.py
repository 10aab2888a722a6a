"""Print symbols such as µ in ASCII, on a console whose encoding lacks them."""

import codecs
import io
import re
import sys
import unicodedata
from typing import Any

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_SYMBOLS = str.maketrans({"μ": "u", "×": "x", "−": "-", "–": "-", "±": "+-", "·": "*", "°": "deg"})


def spell_out_symbols() -> None:
    """Make stdout and stderr print "µm²" as "um^2", if they cannot encode it."""
    codecs.register_error("spell_in_ascii", _spell_in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell_in_ascii")


def _spell_in_ascii(error: Any) -> tuple[str, int]:
    """Return ASCII for the characters of a UnicodeEncodeError, and where encoding should go on."""
    text = error.object[error.start : error.end]
    text = re.sub(f"[{_SUPERSCRIPTS}]+", r"^\g<0>", text)  # "⁻⁶" becomes "^⁻⁶"
    # An encoding may have ¹ but lack ⁴. In "10¹⁴", no caret belongs between the two.
    if error.start > 0 and error.object[error.start - 1] in _SUPERSCRIPTS:
        text = text.removeprefix("^")
    text = unicodedata.normalize("NFKD", text)  # "⁶" becomes "6", and "é" an "e" and an accent
    text = text.translate(_SYMBOLS)
    text = "".join(character for character in text if not unicodedata.combining(character))
    return text.encode("ascii", "backslashreplace").decode(), error.end
