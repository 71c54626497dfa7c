"""Decoding and alignment for models trained with CTC."""
