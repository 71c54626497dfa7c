"""Beam and exhaustive search over scores known in advance."""
