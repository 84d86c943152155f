"""Training a network: the trainer, its engine, batches, checkpoints and devices."""
