"""A simulated GPU for the Python process itself, which PyTorch and Triton take for a real one."""
