"""What the searches share: the heap, the score, back-pointers, counts and the greedy path."""
