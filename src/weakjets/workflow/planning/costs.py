"""What jobs cost on one core, from the measurements in docs/speed.md."""

from weakjets.config.training import TrainingConfig

JET_BYTES, FEATURE_BYTES = 500, 180
_TYPICAL_EPOCHS, _TYPICAL_LLP_EPOCHS = 20, 80  # of a training that stops early
# Bytes per jet in memory: for its columns and hashes, for each network's weights and batches, and
# for the assessment of its score.
_TABLE_BYTES, _NETWORK_BYTES, _ASSESSMENT_BYTES = 180, 40, 400
# Constituents and encoded jets are in memory up to these sizes, and beyond them in TMPDIR.
_CONSTITUENT_BYTES, _MAX_RESIDENT_MB, _MAX_GPU_RESIDENT_MB = 1000, 800, 4400
# The `seconds`, `memory_mb`, `disk_mb` and, optionally, `temporary_mb` of a `Job`.
Cost = dict[str, float]


def estimate_cluster_cost(jet_count: int) -> Cost:
    """Return the cost of clustering or converting `jet_count` jets."""
    disk_mb = jet_count * JET_BYTES / 1e6
    return {"seconds": 2 + jet_count * 7e-4, "memory_mb": 700, "disk_mb": disk_mb}


def estimate_features_cost(jet_count: int) -> Cost:
    """Return the cost of the images and observables of `jet_count` jets."""
    disk_mb = jet_count * FEATURE_BYTES / 1e6
    return {"seconds": 2 + jet_count * 7e-5, "memory_mb": 600, "disk_mb": disk_mb}


def estimate_mix_cost(jet_count: int) -> Cost:
    """Return the cost of an index list that draws from `jet_count` jets."""
    return {
        "seconds": 2 + jet_count * 5e-6,
        "memory_mb": 400 + jet_count * 2e-4,
        "disk_mb": jet_count * 2e-6,
    }


def estimate_training_cost(
    jet_count: int, validation_count: int, config: TrainingConfig, network_count: int, on_gpu: bool
) -> Cost:
    """Return the cost of training `network_count` networks together on `jet_count` jets."""
    schedule = config.build_schedule(max(jet_count, 1))
    typical = _TYPICAL_LLP_EPOCHS if config.method == "llp" else _TYPICAL_EPOCHS
    epochs = min(schedule.epochs, typical) if schedule.patience else schedule.epochs
    loaded_count = jet_count + validation_count
    data_mb = loaded_count * config.cost.bytes_per_jet / 1e6
    resident_mb = min(data_mb, _MAX_GPU_RESIDENT_MB if on_gpu else _MAX_RESIDENT_MB)
    table_mb = loaded_count * (_TABLE_BYTES + network_count * _NETWORK_BYTES) / 1e6
    return {
        "seconds": 12 + network_count * jet_count * epochs * config.cost.seconds_per_jet_epoch,
        "memory_mb": 1300 + resident_mb + table_mb,
        "disk_mb": network_count * (0.5 + jet_count * 3e-5),
        "temporary_mb": data_mb,
    }


def estimate_evaluation_cost(jet_count: int, scored_count: int) -> Cost:
    """Return the cost of loading `jet_count` jets, and measuring a tagger on `scored_count`."""
    data_mb = jet_count * _CONSTITUENT_BYTES / 1e6
    table_mb = (jet_count * _TABLE_BYTES + scored_count * _ASSESSMENT_BYTES) / 1e6
    return {
        "seconds": 10 + jet_count * 1e-4,
        "memory_mb": 700 + min(data_mb, _MAX_RESIDENT_MB) + table_mb,
        "disk_mb": 0.1 + jet_count * 5e-6,
        "temporary_mb": data_mb,
    }


def estimate_scoring_cost(jet_count: int) -> Cost:
    """Return the cost of scoring a file of `jet_count` jets."""
    return {"seconds": 10 + jet_count * 1e-4, "memory_mb": 1300, "disk_mb": jet_count * 2e-5}


def estimate_report_cost(training_count: int, shard_count: int) -> Cost:
    """Return the cost of a study's report."""
    return {
        "seconds": 15 + 0.01 * (training_count + shard_count),
        "memory_mb": 700 + 0.1 * training_count,
        "disk_mb": 3,
    }
