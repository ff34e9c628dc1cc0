"""Gives a Python program, and those that it starts, a simulated GPU, and gathers what is found there."""
