"""Memory, threads, kernels and rows: what every algorithm stands on."""
