"""A self-contained HTML page of sections, with each figure also saved as a PDF."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import yaml
from matplotlib.figure import Figure

from weakjets.evaluation.working_points import Rejection
from weakjets.io.atomic import write_text
from weakjets.io.provenance import Provenance

Table = Sequence[Mapping[str, Any]]
MISSING = "–"
MAX_LISTED_FILES = 200


@dataclass
class Section:
    """One section of a page. All of its text is escaped.

    Attributes:
        title: The heading.
        text: A paragraph before the tables.
        alerts: Highlighted paragraphs before `text`.
        tables: Each a list of rows, which map a column's heading to its cell.
        figures: The figures, by the name of their PDF file.
        code: Preformatted text at the end.
    """

    title: str
    text: str = ""
    alerts: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)
    code: str = ""


def format_with_error(value: float | None, error: float | None, digits: int) -> str:
    """Return `value ± error` with `digits` decimals, or a dash if `value` is None or NaN."""
    if value is None or math.isnan(value):
        return MISSING
    return f"{value:.{digits}f} ± {error:.{digits}f}"


def format_rejection(rejection: Rejection) -> str:
    """Return the rejection with its error, or its limit."""
    if rejection.value is None and rejection.limit is not None:
        return f"> {rejection.limit:.1f}"
    return format_with_error(rejection.value, rejection.error, 1)


def format_sentence(message: str) -> str:
    """Return `message` with a capital letter and a full stop."""
    return f"{message[:1].upper()}{message[1:].rstrip('.')}."


def format_yaml(data: Any) -> str:
    """Return JSON-compatible `data` as YAML, for `Section.code`."""
    return yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True)


def drop_empty_columns(table: Table) -> Table:
    """Return `table` without the columns in which every cell is `MISSING`."""
    headings = [key for row in table[:1] for key in row if any(r[key] != MISSING for r in table)]
    return [{key: row[key] for key in headings} for row in table]


def build_provenance_section(provenance: Provenance, title: str = "Provenance") -> Section:
    """Return the section with an output's tagger hash, command, settings, files and versions."""
    facts = {
        "Tagger hash": provenance.tagger_hash,
        "Date": provenance.date,
        "Command": provenance.command or "Python API",
        "Seed": provenance.seed,
        "Device": provenance.device,
    }
    rows = [{"Item": key, "Value": value} for key, value in facts.items() if value is not None]
    details = {
        "settings": provenance.to_dict()["settings"],
        "files": [_abbreviate_files(files) for files in provenance.files],
        "versions": provenance.versions,
    }
    return Section(title, tables=[rows], code=format_yaml(details))


def render_page(
    title: str, sections: Sequence[Section], figure_directory: Path, subtitle: str = ""
) -> str:
    """Return the page's HTML, and save its figures into the existing `figure_directory`."""
    images = {
        name: _save_figure(figure, figure_directory / f"{name}.pdf")
        for section in sections
        for name, figure in section.figures.items()
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("weakjets", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    template = environment.get_template("page.html.j2")
    return template.render(title=title, subtitle=subtitle, sections=sections, images=images)


def write_page(
    output_directory: Path, title: str, sections: Sequence[Section], subtitle: str = ""
) -> None:
    """Write report.html and figures/ into the existing `output_directory`."""
    figure_directory = output_directory / "figures"
    figure_directory.mkdir(exist_ok=True)
    page = render_page(title, sections, figure_directory, subtitle)
    write_text(output_directory / "report.html", page)


def _abbreviate_files(files: list[str]) -> list[str]:
    if len(files) <= MAX_LISTED_FILES:
        return files
    return [*files[:MAX_LISTED_FILES], f"and {len(files) - MAX_LISTED_FILES} more"]


def _save_figure(figure: Figure, path: Path) -> dict[str, Any]:
    """Save `figure` as the PDF `path`, and return its PNG for the page."""
    figure.savefig(path)
    # The first drawing has fixed the layout.
    figure.set_layout_engine("none")
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=130)
    return {
        "png": base64.b64encode(buffer.getvalue()).decode(),
        "width": round(80 * figure.get_figwidth()),
    }
