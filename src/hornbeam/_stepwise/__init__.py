"""The step-wise decoders: the caller runs the model, and they pick the tokens."""
