"""Required phrases as one automaton over tokens (Aho and Corasick, 1975), so that they may overlap.

A hypothesis needs the tokens of each phrase that it lacks, less what it has said of the one that it
is furthest into. Some token always lowers that number, which is what a beam's guarantee rests on.
"""

from itertools import accumulate

from hornbeam._core.stepwise.token_set cimport read_integers


cdef int read_phrases(Owner owner, Phrases* phrases, required) except -1:
    if required is None:
        return 0
    sizes = [min(map(len, alternatives)) for alternatives in required.phrases]
    moves, left = build_automaton(required.phrases, sizes)
    phrases.count, phrases.size = len(sizes), sum(sizes)
    pairs = [pair for each in moves for pair in sorted(each.items())]
    read_integers(owner, &phrases.first_move, [0, *accumulate(map(len, moves))])
    read_integers(owner, &phrases.tokens, [token for token, _ in pairs])
    read_integers(owner, &phrases.targets, [target for _, target in pairs])
    read_integers(owner, &phrases.first_match, [0, *accumulate(map(len, left))])
    matches = [pair for each in left for pair in each.items()]
    owner.reserve(&phrases.matches, len(matches) * sizeof(Match))
    for index, (phrase, count) in enumerate(matches):
        phrases.matches[index] = Match(phrase, count, sizes[phrase])
    return 0


cdef tuple build_automaton(tuple phrases, list sizes):
    """For each state its moves by token, and the tokens left of each phrase that it has begun."""
    cdef list moves = [{}], left = [{}]
    for phrase, alternatives in enumerate(phrases):
        for tokens in alternatives:
            state = ROOT
            for said, token in enumerate(tokens, 1):
                state = moves[state].setdefault(token, len(moves))
                if state == len(moves):
                    moves.append({})
                    left.append({})
                note(left[state], phrase, len(tokens) - said, sizes[phrase])

    # Breadth first, each state takes over what its longest proper suffix has.
    cdef list queue = [(state, ROOT) for state in moves[ROOT].values()]
    for state, suffix in queue:
        inherited = {} if suffix == ROOT else moves[suffix]
        for token, child in moves[state].items():
            queue.append((child, inherited.get(token) or moves[ROOT].get(token, ROOT)))
        moves[state] = inherited | moves[state]
        for phrase, count in left[suffix].items():
            note(left[state], phrase, count, sizes[phrase])
    return moves, left


cdef int note(dict left, int phrase, int count, int size) except -1:
    """A start counts only if it leaves less than the shortest alternative would take."""
    if count < left.get(phrase, size):
        left[phrase] = count
    return 0


cdef int32_t needed_after(
    const Phrases* phrases, Counts tables, Needs needs, int32_t token
) noexcept nogil:
    cdef int32_t index, said = 0, state = state_after(phrases, needs.state, token)
    cdef Match match
    for index in range(phrases.first_match[state], phrases.first_match[state + 1]):
        match = phrases.matches[index]
        if tables.get(needs.met, match.phrase):
            continue
        if match.left:
            said = max(said, match.size - match.left)
        else:
            needs.unmet -= match.size
    return needs.unmet - said


cdef void meet(const Phrases* phrases, Counts tables, Needs* needs, int32_t token) noexcept nogil:
    """Move `needs` past a token. The tables need room for every phrase."""
    cdef int32_t index
    cdef Match match
    needs.state = state_after(phrases, needs.state, token)
    for index in range(phrases.first_match[needs.state], phrases.first_match[needs.state + 1]):
        match = phrases.matches[index]
        if not match.left and not tables.get(needs.met, match.phrase):
            tables.add(&needs.met, match.phrase, 1)
            needs.unmet -= match.size
