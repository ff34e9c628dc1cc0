"""Edits a copy of the input and runs it again: to find what a race lacks, and what a clean run can spare."""
