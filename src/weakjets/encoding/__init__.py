"""Jets as the arrays that a model reads, in memory or memory-mapped. Nothing here imports Keras."""
