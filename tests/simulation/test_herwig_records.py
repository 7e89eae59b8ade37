"""Herwig's input and output, without the program; check_programs.py runs it."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from weakjets.config.base import SPLITS
from weakjets.config.simulation import GenerateJobConfig, SimulationConfig
from weakjets.errors import WeakjetsError
from weakjets.simulation.checks import check_input_lines
from weakjets.simulation.herwig.generator import SEED_COUNT, compute_herwig_seed
from weakjets.simulation.herwig.records import iterate_records, parse_cross_section, parse_events

# An exchanged gluon, a hard quark, an unrelated massless parton, the other hard parton, a shower
# copy, a decayed pion, and two final particles.
RECORD = b"""7 -1 2.1e+02 1.0e-01 -1.0e+00 0 -2 3 10001 10006 0 1 5.0e-01
U GEV MM
C 1.25e+03 1.0e+01
V -1 0 0 0 0 0 1 2 0
P 10004 21 2.1e+02 0 5.0e+01 1.0e+01 -2.2e+02 11 0 0 -4 2 1 501 2 502
P 10005 -2 2.1e+02 0 5.0e+01 2.2e+02 0 11 0 0 -5 1 2 501
P 10006 1 0 2.05e+02 0 2.05e+02 0 11 0 0 -7 1 1 503
P 10007 21 -2.1e+02 0 9.0e+01 2.3e+02 0 11 0 0 -6 2 1 501 2 502
P 10008 -2 1.9e+02 4.0e+00 5.0e+01 2.0e+02 3.0e+01 11 0 0 -8 1 2 501
P 10009 111 3.0e+00 0 0 3.0e+00 1.3e-01 2 0 0 -9 0
V -9 0 0 0 0 0 0 2 0
P 10010 22 1.0e+00 0 0 1.0e+00 0 1 0 0 0 0
P 10011 -211 2.0e+00 0 0 2.0e+00 1.4e-01 1 0 0 0 0"""


class ChunkedStream(io.BytesIO):
    """Returns at most `chunk_size` bytes from each read."""

    def __init__(self, content, chunk_size):
        super().__init__(content)
        self.chunk_size = chunk_size

    def read(self, size):
        return super().read(min(size, self.chunk_size))


def test_parse_events_finds_final_particles_and_hard_partons():
    events = parse_events([RECORD, RECORD], hard_parton_count=2, pthat_min=200, parton_pt_min=25)
    assert events.weight.tolist() == [0.5, 0.5]
    assert events.particles.pdg_id.tolist() == [[22, -211]] * 2
    assert events.particles.mass[0].tolist() == pytest.approx([0, 0.14])
    assert events.partons.pdg_id[1].tolist() == [-2, 1, 21, -2]
    assert events.partons.status[1].tolist() == [23, 11, 23, 11]
    assert parse_cross_section(RECORD) == 1250


def test_an_event_without_hard_partons_is_refused():
    with pytest.raises(WeakjetsError, match="0 massless partons above pthat_min = 300"):
        parse_events([RECORD], hard_parton_count=1, pthat_min=300, parton_pt_min=25)


@given(chunk_size=st.integers(1, 3000), truncation=st.integers(0, len(RECORD)))
def test_records_are_complete_for_any_chunk_size(chunk_size, truncation):
    content = b"\nE ".join([b"\nHepMC::Version 2", RECORD, RECORD, RECORD[:truncation]])
    assert list(iterate_records(ChunkedStream(content, chunk_size))) == [RECORD, RECORD]


def test_the_shards_of_a_sample_have_distinct_seeds():
    seeds = {
        compute_herwig_seed(
            "key", GenerateJobConfig.model_construct(seed=seed, split=split, shard=shard)
        )
        for seed in (0, 1)
        for split in SPLITS
        for shard in range(2000)
    }
    assert len(seeds) == 12_000
    assert min(seeds) >= 1 and max(seeds) <= SEED_COUNT


@pytest.mark.parametrize(
    "line",
    [
        "set /Herwig/Shower/AlphaQCDFSR:AlphaIn 0,12",
        "set /Herwig/Cuts/JetKtCut:MinKT 20*GeV",
        "set /Herwig/Random:Seed 3",
        "library plugin.so",
    ],
)
def test_invalid_herwig_lines_are_quoted(line):
    with pytest.raises(WeakjetsError) as error:
        check_input_lines("dijet", SimulationConfig(generator="herwig", herwig=[line]))
    assert line in str(error.value)
