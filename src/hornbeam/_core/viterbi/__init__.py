"""The best paths through a chain of states."""
