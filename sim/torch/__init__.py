"""PyTorch's `cuda` device, simulated. Its tensors are real ones, and their bytes are in the host's memory."""
