"""Joins each language's reader to the instructions: what a kernel says about itself, and its code."""
