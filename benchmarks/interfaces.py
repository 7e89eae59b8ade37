"""The CPU time of each analysis step through the API, the command line and a study.

The API's calls share this process, so only the first pays for imports and compilation. A study's
time is that of Snakemake and of all jobs that the step's target still needs.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import weakjets as wj
from benchmarks.studies import FRACTIONS, create_study, run_study, write_mixture_files
from benchmarks.timing import print_row, run_weakjets
from weakjets.training.devices import limit_threads, use_device

JET_COUNTS = (4000, 100_000)
STATED = [*FRACTIONS.values()]
FRACTIONS_OPTION = "--fractions=" + ",".join(map(str, STATED))
MEASUREMENT = {"pt_bins": [250, 275], "quark_efficiencies": [0.5]}
# A study has no step for distributions.
TARGETS = {"score": "score", "evaluate": "evaluate", "scale-factors": "scale_factors"}


def list_fit_settings(simulation, keras_path):
    """Return the further settings of each timed `fit`; the last one's tagger is used later."""
    return [
        {"model": str(keras_path)},
        {"fold_count": 3},
        {"decorrelate": "mass"},
        {"initial_tagger": "pretrained"},
        {"simulation": simulation},
        {},
    ]


def save_keras_model(path):
    from weakjets.models.backend import keras

    layers = keras.layers
    features = keras.Input((None, len(wj.PARTICLE_FEATURES)))
    pooled = layers.GlobalAveragePooling1D()(layers.Dense(64, "relu")(features))
    keras.Model(features, layers.Dense(1)(layers.Dense(64, "relu")(pooled))).save(path)


def format_options(settings):
    return [
        f"--{key.replace('_', '-')}={value}"
        for key, values in settings.items()
        for value in (values if isinstance(values, list) else [values])
    ]


def list_calls(data, simulation, tagger):
    return {
        "score": lambda: wj.load(tagger).score(wj.read_jets(simulation[0])),
        "evaluate": lambda: wj.load(tagger).evaluate(simulation[0]),
        "distributions": lambda: wj.distributions_from_mixtures(data, STATED, observable="width"),
        "scale-factors": lambda: wj.measure_scale_factors(tagger, data, simulation, **MEASUREMENT),
    }


def list_commands(data, simulation, tagger):
    regions = format_options({"data": data, "simulation": simulation})
    return {
        "score": [tagger, simulation[0]],
        "evaluate": [tagger, simulation[0]],
        "distributions": [*data, FRACTIONS_OPTION, "--observable=width"],
        "scale-factors": [tagger, *regions, "--pt-bins=250,275", "--quark-efficiencies=0.5"],
    }


def create_analysis(directory, data, simulation, training):
    names = [path.stem for path in simulation]
    regions = {"data": [*FRACTIONS], "simulation": names}
    create_study(
        directory,
        data,
        training | {"simulation": "simulated" if "simulation" in training else None},
        [{"name": path.stem, "files": str(path)} for path in simulation],
        [{"name": "simulated", "samples": names}],
        test=names[0],
        scores={"name": "s", "training": "t", "files": str(simulation[0])},
        scale_factors={"name": "s", "training": "t", **regions, **MEASUREMENT},
    )


def print_times(name, jet_count, call, command, study_arguments):
    start = time.process_time()
    call()
    cells = [f"{time.process_time() - start:.1f}", f"{run_weakjets(*command).cpu:.1f}"]
    cells.append(f"{run_study(*study_arguments, '--cores=1').cpu:.1f}" if study_arguments else "")
    print_row(f"{name}, {jet_count:,} jets", " | ".join(cells))


def measure_interfaces(directory, jet_count):
    data = write_mixture_files(directory, jet_count)
    simulation = write_mixture_files(directory, jet_count, "simulated_", first_seed=2)
    save_keras_model(keras_path := directory / "model.keras")
    tagger = directory / "tagger"
    for index, further in enumerate(list_fit_settings(simulation, keras_path)):
        settings, study = {"epochs": 1} | further, directory / f"study_{index}"
        create_analysis(study, data, simulation, settings)
        options = [FRACTIONS_OPTION, *format_options(settings), "--overwrite", "-o", tagger]
        call = partial(wj.fit, data, STATED, **settings)
        name = " with ".join(f"`{word}`" for word in ("fit", *further))
        print_times(name, jet_count, call, ["fit", *data, *options], [study, "train"])
    calls = list_calls(data, simulation, tagger)
    for step, arguments in list_commands(data, simulation, tagger).items():
        output = directory / ("scores.root" if step == "score" else step)
        study_arguments = [study, TARGETS[step]] if step in TARGETS else None
        command = [step, *arguments, "-o", output]
        print_times(f"`{step}`", jet_count, calls[step], command, study_arguments)


def main(jet_counts=JET_COUNTS):
    limit_threads(1)
    print_row("CPU seconds", "API | Command line | Study")
    for jet_count in jet_counts:
        with use_device("cpu"), tempfile.TemporaryDirectory() as name:
            measure_interfaces(Path(name), jet_count)


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or JET_COUNTS)
