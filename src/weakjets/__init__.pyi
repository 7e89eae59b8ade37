from .api.distributions import distributions_from_mixtures as distributions_from_mixtures
from .api.fitting import fit as fit
from .api.scale_factors import ScaleFactorResult as ScaleFactorResult
from .api.scale_factors import measure_scale_factors as measure_scale_factors
from .config.models import PARTICLE_FEATURES as PARTICLE_FEATURES
from .errors import NoSeparation as NoSeparation
from .errors import TrainingFailed as TrainingFailed
from .errors import WeakjetsError as WeakjetsError
from .errors import WeakjetsWarning as WeakjetsWarning
from .evaluation.curves import RocCurve as RocCurve
from .evaluation.curves import roc as roc
from .evaluation.curves import roc_from_mixtures as roc_from_mixtures
from .evaluation.measurement import Measurement as Measurement
from .evaluation.performance import Performance as Performance
from .evaluation.topics import estimate_fractions as estimate_fractions
from .evaluation.working_points import WorkingPoint as WorkingPoint
from .io.readers.samples import read_jets as read_jets
from .jets.clustering import cluster as cluster
from .jets.images import jet_images as jet_images
from .jets.substructure import observables as observables
from .tagger.tagger import Tagger as Tagger
from .tagger.tagger import load as load

__version__: str
