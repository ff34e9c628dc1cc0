"""Readers for what compilers emit. They know no hardware."""
