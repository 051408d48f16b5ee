"""Seeded blocks of draws, in order and in parallel."""
