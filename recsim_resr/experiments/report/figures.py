"""The look of figures of any subject, and saving them."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from recsim_resr.experiments.report.text import printable
from recsim_resr.files import write_atomically

# Okabe and Ito's colours, with Tol's wine and indigo for their yellow, which is faint on white.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#332288"]

_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
    "savefig.dpi": 200,
    "text.parse_math": False,  # a $ in a name is a dollar sign
}


@dataclass(frozen=True)
class Picture:
    """A saved figure, as the page shows it."""

    description: str
    png: bytes


@contextlib.contextmanager
def figure_style() -> Iterator[None]:
    """Draw and save inside this. The user's own Matplotlib settings are set aside meanwhile."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box; the page's tables have the true name.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def save_figure(figure: Figure, folder: Path, name: str, description: str) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png")
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    write_atomically(folder / f"{name}.png", png.getvalue())
    write_atomically(folder / f"{name}.pdf", pdf.getvalue())
    return Picture(description, png.getvalue())


def shortened(name: str, length: int) -> str:
    """A label that fits. It keeps both ends, as names in a sweep tend to differ at the last."""
    name = printable(name)
    half = length // 2
    return name if len(name) <= length else f"{name[: half - 1]}…{name[-half:]}"
