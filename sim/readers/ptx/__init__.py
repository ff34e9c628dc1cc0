"""The reader of PTX: whole files, and the statements of inline asm."""
