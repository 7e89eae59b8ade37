"""How good a tagger is, from labels or from mixtures alone. Nothing here draws."""
