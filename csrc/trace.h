/* Viterbi's backward pass, which finds each state's best source again. */

/* The first best of `count` scores, each plus a transition from a column of the table. */
INLINE ptrdiff_t first_best(const hb_chain *chain, int single, const double *scores,
                            ptrdiff_t column, ptrdiff_t count, double *score) {
    double best = count ? scores[0] + transition_at(chain, single, column) : -INFINITY;
    ptrdiff_t source = 0;
    for (ptrdiff_t i = 1; i < count; i++) {
        double found = scores[i] + transition_at(chain, single, column + i * HB_TILE);
        source = found > best ? i : source;
        best = best > found ? best : found;
    }
    *score = best;
    return source;
}

static ptrdiff_t best_source(const hb_chain *chain, const double *before, ptrdiff_t state,
                             double *score) {
    ptrdiff_t source = -1;
    hb_range range = chain->ranges[(size_t)state / HB_TILE];
    for (;; range = chain->ranges[range.next]) {
        const ptrdiff_t column = range.offset + (ptrdiff_t)((size_t)state % HB_TILE);
        const double *scores = before + range.first;
        double best;
        ptrdiff_t place = chain->single ? first_best(chain, 1, scores, column, range.count, &best)
                                        : first_best(chain, 0, scores, column, range.count, &best);
        if (source < 0 || best > *score) source = range.first + place, *score = best;
        if (!range.next) return source;
    }
}

/* `whole` is the number of states if they are one tile of doubles that has every source, else 0. */
INLINE int32_t source_at(const hb_chain *chain, ptrdiff_t whole, const double *scores, ptrdiff_t t,
                         int32_t state) {
    double ignored;
    return (int32_t)(whole ? first_best(chain, 0, scores + t * whole, state, whole, &ignored)
                           : best_source(chain, scores + t * chain->states, state, &ignored));
}

/* Each step waits for the one after it, so a long path is traced in several parts at once, each
 * from a guess. Paths soon merge, so only a part's first few steps then have to be put right. */
INLINE void trace_in_parts(const hb_chain *chain, ptrdiff_t whole, const double *scores,
                           ptrdiff_t count, int32_t *restrict path) {
    enum { PARTS = 6, SHORTEST_PART = 12 };
    const ptrdiff_t part = whole && count >= PARTS * SHORTEST_PART ? count / PARTS : 0;
    int32_t states[PARTS] = {0}, state = path[count];
    for (ptrdiff_t t = part - 1; t >= 0; t--)
        UNROLL for (int p = 0; p < PARTS; p++)
            path[p * part + t] = states[p] =
                source_at(chain, whole, scores, p * part + t, states[p]);
    for (ptrdiff_t t = count - 1; t >= 0; t--) {
        state = source_at(chain, whole, scores, t, state);
        if (t < PARTS * part && state == path[t]) state = path[t -= t % part];
        path[t] = state;
    }
}

static void trace(const hb_chain *source, const double *scores, ptrdiff_t count, int32_t *path) {
    const hb_chain chain = *source;
    if (chain.states > HB_TILE || chain.single || chain.ranges[0].count < chain.states)
        trace_in_parts(&chain, 0, scores, count, path);
    else if (chain.states == 3) trace_in_parts(&chain, 3, scores, count, path);
    else if (chain.states == 4) trace_in_parts(&chain, 4, scores, count, path);
    else trace_in_parts(&chain, chain.states, scores, count, path);
}
