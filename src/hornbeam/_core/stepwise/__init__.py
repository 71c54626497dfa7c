"""Beam search and sampling a step at a time, with penalties and stopping."""
