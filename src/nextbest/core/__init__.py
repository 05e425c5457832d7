"""What every job shares: choices, errors, limits, random streams and saved state."""
