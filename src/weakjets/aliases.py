"""Type aliases that all layers share."""

import os

PathLike = str | os.PathLike[str]
