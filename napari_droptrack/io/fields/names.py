"""Tell from their names which of a solver's fields holds the phase."""

import re
from collections.abc import Iterable

from napari_droptrack.support.errors import InputError

# OpenFOAM's alphat is a turbulent diffusivity.
_PHASE_NAMES = re.compile(
    r"alpha(?!t$|t\.).*|f|vof.*|.*fraction.*|phi|phase.*|level.?set|labels?", re.IGNORECASE
)
_NON_PHASE_NAMES = re.compile(r"p|p_rgh|pressure|T|temperature", re.IGNORECASE)
# These are templates, a solver's old or averaged copies of a field, and VTK's own arrays.
_IGNORED_NAMES = re.compile(r".*(_0|Mean|~|\.(orig|org|bak|old|save|template))|vtk.*")


def offered(names: Iterable[str]) -> list[str]:
    """Return the names that are worth choosing from."""
    return [name for name in names if not _IGNORED_NAMES.fullmatch(name)]


def choose_field(names: list[str], wanted: str | None) -> str:
    """Return the name of the field that holds the phase, or raise an error that lists them."""
    if wanted in names:
        return wanted
    names = offered(names)
    if not names:
        raise InputError("holds no field")
    if wanted:
        problem = f"has no field {wanted}"
    else:
        likely = [name for name in names if _PHASE_NAMES.fullmatch(name)]
        if len(likely) == 1:
            return likely[0]
        if len(names) == 1 and not _NON_PHASE_NAMES.fullmatch(names[0]):
            return names[0]
        problem = "does not show which field is the phase"
    raise InputError(f"{problem}; set field to one of: {', '.join(names)}")
