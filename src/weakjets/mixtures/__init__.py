"""Sets of mixtures with their quark fractions: splitting, reweighting and validation."""
