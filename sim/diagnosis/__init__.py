"""Turns what the core saw into findings, and says what is missing."""
