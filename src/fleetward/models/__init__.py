"""Model documents, blocks and the driver. Batches in, effects out."""
