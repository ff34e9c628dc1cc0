"""What instructions that are written in Python can see and do.

Those that are rare and rich in rules are handed out by the compiled core as a `Call`. Their accesses go
through the same race check as all others.
"""
