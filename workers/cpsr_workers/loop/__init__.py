"""The running worker: the batch loop, its inputs, and its health and metrics."""
