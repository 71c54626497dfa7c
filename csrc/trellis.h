/* The forward pass of CTC's forced alignment. A blank is reached from itself or from the token
 * before it; a token from itself, from its blank, or from the token before by skipping that. */

/* One frame for the places from `first` on; return the moves of those LANES places. */
INLINE unsigned advance_places(const hb_trellis *trellis, ptrdiff_t first, const double *row,
                               vec blank) {
    real emissions[LANES];
    UNROLL for (int i = 0; i < LANES; i++) emissions[i] = row[trellis->columns[first + i]];
    vec *in_blank = (vec *)(trellis->in_blank + first);
    vec *in_token = (vec *)(trellis->in_token + first);
    const vec waited = *in_blank, held = *in_token;
    const vec before = *(const vec *)(trellis->in_token + first - 1);
    const vec entered = vec_max(waited, before + vec_from_float32(trellis->skips + first));
    *in_blank = vec_max(waited, before) + blank;
    *in_token = vec_max(held, entered) + *(const vec *)emissions;
    return (unsigned)(lanes_to_bits(vec_ge(waited, before)) |
                      lanes_to_bits(vec_ge(held, entered)) << HB_PLACES);
}

/* The last place goes first, so that each still finds the frame before in the place below it. */
INLINE void advance_frames(const hb_trellis *source, const double *emissions, ptrdiff_t count,
                           int recorded, uint16_t *moves, ptrdiff_t stride) {
    const hb_trellis trellis = *source;
    for (ptrdiff_t t = 0; t < count; t++, emissions += trellis.width) {
        const vec blank = vec_splat(emissions[trellis.blank]);
        for (ptrdiff_t group = (trellis.high - trellis.low) / HB_PLACES - 1; group >= 0; group--) {
            const ptrdiff_t first = trellis.low + group * HB_PLACES;
            unsigned bits = 0;
            UNROLL for (int i = HB_PLACES - LANES; i >= 0; i -= LANES)
                bits |= advance_places(&trellis, first + i, emissions, blank) << i;
            if (recorded) moves[t * stride + group] = (uint16_t)bits;
        }
    }
}

static void advance(const hb_trellis *trellis, const double *emissions, ptrdiff_t count,
                    uint16_t *moves, ptrdiff_t stride) {
    if (moves) advance_frames(trellis, emissions, count, 1, moves, stride);
    else advance_frames(trellis, emissions, count, 0, NULL, 0);
}
