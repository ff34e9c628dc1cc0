"""A simulated GPU: its memory, its modules, its streams and their launches."""
