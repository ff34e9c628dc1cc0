"""Words for what the core saw: why an address is bad, and which ordering a race lacks."""
