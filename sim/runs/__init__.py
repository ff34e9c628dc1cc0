"""From a scenario or a call to a result."""
