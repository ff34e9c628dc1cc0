"""Words for what the core saw: which object, why an address is bad, and which ordering a race lacks."""
