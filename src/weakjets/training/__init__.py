"""Training a network on mixtures: losses, batches, compiled steps, the loop and checkpoints."""
