"""What every layer speaks of: errors, findings and element types."""
