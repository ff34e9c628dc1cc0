"""Runs a launch again with one race going the other way."""
