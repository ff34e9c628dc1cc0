"""A tolerant reader for the text of LLVM 15 to 24. It skips what carries no meaning here."""
