/* Viterbi's forward pass. It keeps maxima only: who won is worked out later, along the one path. */

enum { TILE_VECTORS = HB_TILE / LANES, FEW_STATES = 4 };

INLINE vec transitions_at(const hb_chain *chain, int single, ptrdiff_t at) {
    if (single) return vec_from_float32((const float *)chain->table + at);
    return *(const vec *)((const double *)chain->table + at);
}

INLINE double transition_at(const hb_chain *chain, int single, ptrdiff_t at) {
    return single ? ((const float *)chain->table)[at] : ((const double *)chain->table)[at];
}

/* Raise a tile's scores by way of two sources: two a turn halve the chain of maxima. */
INLINE void relax(const hb_chain *chain, int single, int vectors, vec one, const hb_lead pair[2],
                  ptrdiff_t offset, vec *best) {
    UNROLL for (int v = 0; v < vectors; v++) {
        vec a = transitions_at(chain, single, offset + pair[0].at + v * LANES);
        vec b = transitions_at(chain, single, offset + pair[1].at + v * LANES);
        a = vec_add_aside(one, vec_splat(pair[0].score), a);
        b = vec_add_aside(one, vec_splat(pair[1].score), b);
        best[v] = vec_max(best[v], vec_max(a, b));
    }
}

INLINE void take_range(const hb_chain *chain, int single, int vectors, vec one, hb_range range,
                       const double *before, vec *best) {
    const double *source = before + range.first;
    if (range.count % 2) /* an odd one out goes first */
        UNROLL for (int v = 0; v < vectors; v++) {
            vec moves = transitions_at(chain, single, range.offset + v * LANES);
            best[v] = vec_max(best[v], source[0] + moves);
        }
    for (ptrdiff_t i = range.count % 2; i < range.count; i += 2) {
        const hb_lead pair[] = {{source[i], 0, 0}, {source[i + 1], 0, HB_TILE}};
        relax(chain, single, vectors, one, pair, range.offset + i * HB_TILE, best);
    }
}

/* For a tile that has every source: its own, which in most models are its likeliest, and then the
 * leads for as long as any could raise one of its states. */
INLINE void take_leads(const hb_chain *chain, int single, vec one, ptrdiff_t first,
                       ptrdiff_t offset, const double *before, const hb_lead *leads, vec *best) {
    const ptrdiff_t own = chain->states - first < HB_TILE ? chain->states - first : HB_TILE;
    const hb_range diagonal = {first, own, offset + first * HB_TILE, 0};
    const uint64_t wanted = (UINT64_C(1) << own) - 1;
    take_range(chain, single, TILE_VECTORS, one, diagonal, before, best);
    for (const hb_lead *lead = leads; lead < leads + chain->states; lead += LEADS_AT_ONCE) {
        uint64_t settled = 0;
        UNROLL for (int v = 0; v < TILE_VECTORS; v++)
            settled |= lanes_to_bits(vec_ge(best[v], vec_splat(lead->reach))) << v * LANES;
        if (!(wanted & ~settled)) return;
        UNROLL for (int i = 0; i < LEADS_AT_ONCE; i += 2)
            relax(chain, single, TILE_VECTORS, one, lead + i, offset, best);
    }
}

/* One step for the tile whose states start at `first`. */
INLINE void step_tile(const hb_chain *chain, int single, int vectors, vec one, ptrdiff_t first,
                      const hb_lead *leads, const double *emissions, double *out) {
    const double *before = out - chain->states;
    hb_range range = chain->ranges[first / HB_TILE];
    vec best[TILE_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) best[v] = vec_splat(NOTHING);
    if (leads && range.count == chain->states)
        take_leads(chain, single, one, first, range.offset, before, leads, best);
    else
        for (;; range = chain->ranges[range.next]) {
            take_range(chain, single, vectors, one, range, before, best);
            if (!range.next) break;
        }
    UNROLL for (int v = 0; v < vectors; v++)
        ((vec *)(out + first))[v] = best[v] + ((const vec *)(emissions + first))[v];
}

INLINE void forward_by_tiles(const hb_chain *source, int single, const double *emissions,
                             double *out, ptrdiff_t count, hb_lead *leads) {
    static const volatile double ONE = 1;
    const vec one = vec_splat(ONE);
    const hb_chain chain = *source;
    for (ptrdiff_t t = 0; t < count; t++, emissions += chain.states, out += chain.states) {
        if (leads) rank_leads(source, out - chain.states, leads);
        for (ptrdiff_t j = 0; j < chain.states; j += HB_TILE) {
            if (leads || chain.states - j > HB_TILE / 2)
                step_tile(&chain, single, TILE_VECTORS, one, j, leads, emissions, out);
            else
                step_tile(&chain, single, TILE_VECTORS / 2, one, j, NULL, emissions, out);
        }
    }
}

/* In a chain of one tile. */
INLINE double transition_between(const hb_chain *chain, int source, int state) {
    const ptrdiff_t place = source - chain->ranges[0].first;
    if (place < 0 || place >= chain->ranges[0].count) return -INFINITY;
    return transition_at(chain, chain->single, place * HB_TILE + state);
}

/* With few states the wait for each step rules, so the scores stay in registers. */
INLINE void forward_few(const hb_chain *chain, int states, const double *emissions, double *out,
                        ptrdiff_t count) {
    double into[FEW_STATES][FEW_STATES], scores[FEW_STATES];
    for (int i = 0; i < states; i++) {
        for (int j = 0; j < states; j++) into[j][i] = transition_between(chain, i, j);
        scores[i] = out[i - states];
    }
    for (ptrdiff_t t = 0; t < count; t++, emissions += states, out += states) {
        double best[FEW_STATES];
        UNROLL for (int j = 0; j < states; j++) {
            best[j] = scores[0] + into[j][0];
            UNROLL for (int i = 1; i < states; i++) {
                double score = scores[i] + into[j][i];
                best[j] = score > best[j] ? score : best[j];
            }
        }
        UNROLL for (int j = 0; j < states; j++) out[j] = scores[j] = best[j] + emissions[j];
    }
}

/* Four states are too many for that: single values would queue for the adders. Here each half of
 * the states is reached from each half, as it lies and swapped. */
INLINE void forward_four(const hb_chain *chain, const double *emissions, double *out,
                         ptrdiff_t count) {
#ifdef HAS_DUOS
    duo into[2][4], low = ((duo *)out)[-2], high = ((duo *)out)[-1];
    for (int j = 0; j < 4; j += 2)
        for (int i = 0; i < 4; i++)
            into[j / 2][i] =
                (duo){transition_between(chain, i, j), transition_between(chain, i ^ 1, j + 1)};
    for (ptrdiff_t t = 0; t < count; t++, emissions += 4, out += 4) {
        const duo sources[] = {low, duo_swap(low), high, duo_swap(high)};
        duo best[2];
        UNROLL for (int j = 0; j < 2; j++)
            best[j] = duo_max(duo_max(sources[0] + into[j][0], sources[1] + into[j][1]),
                              duo_max(sources[2] + into[j][2], sources[3] + into[j][3]));
        ((duo *)out)[0] = low = best[0] + ((const duo *)emissions)[0];
        ((duo *)out)[1] = high = best[1] + ((const duo *)emissions)[1];
    }
#else
    forward_few(chain, 4, emissions, out, count);
#endif
}

static void max_plus(const hb_chain *chain, const double *emissions, double *out, ptrdiff_t count,
                     hb_lead *leads) {
    if (chain->states == 2) forward_few(chain, 2, emissions, out, count);
    else if (chain->states == 3) forward_few(chain, 3, emissions, out, count);
    else if (chain->states == 4) forward_four(chain, emissions, out, count);
    else if (chain->single) forward_by_tiles(chain, 1, emissions, out, count, leads);
    else if (leads) forward_by_tiles(chain, 0, emissions, out, count, leads);
    else forward_by_tiles(chain, 0, emissions, out, count, NULL);
}
