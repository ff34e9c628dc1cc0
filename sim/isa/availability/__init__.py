"""Which chips have which instructions."""
