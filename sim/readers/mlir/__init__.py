"""Reads MLIR, by having upstream's tools lower it to LLVM IR."""
