"""Loops that run a real model for a step-wise decoder.

`hornbeam.runners.hf` drives transformers, `hornbeam.runners.onnx` ONNX Runtime and
`hornbeam.runners.llama` llama.cpp. Each imports its framework only when it is imported itself.
"""
