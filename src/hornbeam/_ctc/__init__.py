"""Decoding and alignment for speech and OCR models that were trained with CTC."""
