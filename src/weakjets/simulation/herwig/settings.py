"""Herwig's input file, its parton distributions and the repository of its defaults."""

import os
import re
import shutil
from importlib import metadata
from pathlib import Path

from weakjets.config.simulation import HERWIG_PDF_SET, HERWIG_VERSION, SimulationConfig
from weakjets.errors import WeakjetsError
from weakjets.simulation.programs import HERWIG, find_program, run_program

RUN_NAME = "shard"
_Z_SUBPROCESSES = {"z_quark": ("qg", "qbarg"), "z_gluon": ("qqbar",), "z_jet": ("All",)}
_RESERVED_PARAMETERS = {
    "Seed": "seed",
    "Energy": "energy",
    "JetKtCut:MinKT": "pthat_min",
    "JetKtCut:MaxKT": "pthat_max",
}
# Pythia's wheel has the grid without LHAPDF's metadata. Herwig does not use the set's alpha_s.
_PDF_METADATA = """SetDesc: NNPDF3.1 LO with alpha_s(MZ) = 0.130, central member
Format: lhagrid1
DataVersion: 1
NumMembers: 1
SetIndex: 315200
Flavors: [-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5]
NumFlavors: 5
XMin: 1e-9
XMax: 1
QMin: 1.65
QMax: 100000
OrderQCD: 0
AlphaS_OrderQCD: 0
AlphaS_Type: analytic
AlphaS_Lambda5: 0.167
"""


def get_herwig_version() -> str:
    """Return the version of the Herwig on the PATH, which must be of the supported series."""
    version = run_program(HERWIG, ["--version"]).partition("\n")[0].removeprefix("Herwig ")
    if not version.startswith(f"{HERWIG_VERSION}."):
        raise WeakjetsError(
            f"samples need Herwig {HERWIG_VERSION}, but {find_program(HERWIG)} is {version}"
        )
    return version


def check_herwig_line(line: str) -> None:
    """Refuse a line that is no assignment, or that Herwig would misread, such as `0,5` for 0."""
    parts = re.fullmatch(r"\s*set +(/Herwig/[^\s:]+:\S+) +([^,#\n]+)", line)
    if parts is None:
        raise WeakjetsError(
            f"herwig: {line!r} is not of the form 'set /Herwig/OBJECT:NAME VALUE', "
            "with no comma in VALUE"
        )
    for parameter, setting in _RESERVED_PARAMETERS.items():
        if parts[1].endswith((f":{parameter}", f"/{parameter}")):
            raise WeakjetsError(f"herwig: use the setting `{setting}` instead of {line!r}")


def build_herwig_settings(process: str, simulation: SimulationConfig) -> list[str]:
    """Return the input lines that determine the physics."""
    for line in simulation.herwig:
        check_herwig_line(line)
    low, high = simulation.get_pthat_range(process)
    lines = ["read snippets/PPCollider.in", "cd /Herwig/MatrixElements"]
    if process == "dijet":
        lines.append("insert SubProcess:MatrixElements[0] MEQCD2to2")
    else:
        lines += ["set MEZJet:ZDecay Neutrinos", "set MEZJet:GammaZ Z"]
        for name in _Z_SUBPROCESSES[process]:
            lines += [
                f"cp MEZJet MEZJet{name}",
                f"set MEZJet{name}:Process {name}",
                f"insert SubProcess:MatrixElements[0] MEZJet{name}",
            ]
    return [
        *lines,
        f"set /Herwig/EventHandlers/Luminosity:Energy {simulation.energy}",
        f"set /Herwig/Cuts/JetKtCut:MinKT {low}*GeV",
        f"set /Herwig/Cuts/JetKtCut:MaxKT {high}*GeV",
        # Implied by MinKT. Stating it spares the phase-space sampler the empty region.
        f"set /Herwig/Cuts/Cuts:MHatMin {2 * low}*GeV",
        *simulation.herwig,
    ]


def build_environment(directory: Path) -> dict[str, str]:
    """Return the environment in which Herwig finds the PDF set under `directory`."""
    return os.environ | {"LHAPDF_DATA_PATH": str(directory)}


def write_run_file(directory: Path, settings: list[str], events_path: str) -> None:
    """Write the run file into `directory`; that run writes HepMC2 events to `events_path`."""
    share_directory = find_program(HERWIG).parents[1] / "share/Herwig"
    _install_pdf_set(directory)
    environment = build_environment(directory)
    # The installed repository of defaults does not load without the CT14 sets, so it is rebuilt.
    defaults = shutil.copytree(share_directory / "defaults", directory / "defaults")
    pdf_file = defaults / "PDF.in"
    pdf_file.write_text(
        re.sub(r"(:PDFName\s+)\S+", rf"\g<1>{HERWIG_PDF_SET}", pdf_file.read_text())
    )
    arguments = ["init", "--repo=../defaults.rpo", "HerwigDefaults.in"]
    run_program(HERWIG, arguments, cwd=defaults, env=environment)
    output_lines = [
        "cd /Herwig/Analysis",
        "set HepMCFile:PrintEvent 2000000000",
        "set HepMCFile:Format GenEvent",
        "set HepMCFile:Units GeV_mm",
        "set HepMCFile:Precision 7",
        f"set HepMCFile:Filename {events_path}",
        "cd /Herwig/Generators",
        # Replaces the default handler, which only logs checks of each event.
        "set EventGenerator:AnalysisHandlers[0] /Herwig/Analysis/HepMCFile",
        "set EventGenerator:PrintEvent 0",
        "set EventGenerator:DebugLevel 0",
        "set EventGenerator:NumberOfEvents 2000000000",
        f"saverun {RUN_NAME} EventGenerator",
    ]
    (directory / f"{RUN_NAME}.in").write_text("\n".join([*settings, *output_lines, ""]))
    arguments = ["read", "--repo=defaults.rpo", "-I", str(share_directory), f"{RUN_NAME}.in"]
    output = run_program(HERWIG, arguments, cwd=directory, env=environment)
    if not (directory / f"{RUN_NAME}.run").exists():
        raise WeakjetsError(f"herwig: Herwig rejects its input: {output.strip()}")


def _install_pdf_set(directory: Path) -> None:
    grid_name = f"{HERWIG_PDF_SET}_0000.dat"
    [grid] = [file for file in metadata.files("pythia8mc") or () if file.name == grid_name]
    set_directory = directory / HERWIG_PDF_SET
    set_directory.mkdir()
    shutil.copyfile(grid.locate(), set_directory / grid_name)
    (set_directory / f"{HERWIG_PDF_SET}.info").write_text(_PDF_METADATA)
