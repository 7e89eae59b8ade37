"""The event generators by name."""

from weakjets.config.simulation import GenerateJobConfig
from weakjets.simulation.generator import EventGenerator


def create_generator(job: GenerateJobConfig) -> EventGenerator:
    """Return the generator of `job`, importing only that generator's libraries."""
    if job.simulation.generator == "herwig":
        from weakjets.simulation.herwig.generator import HerwigGenerator

        return HerwigGenerator(job)
    from weakjets.simulation.pythia.generator import PythiaGenerator

    return PythiaGenerator(job)
