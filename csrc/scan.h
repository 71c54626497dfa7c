/* Block maxima, and a row's best tokens by way of them. */

INLINE ptrdiff_t first_at_least(const vec *x, real least) {
    uint64_t bits[2];
    _Static_assert(HB_WORDS == 2, "a block is two words");
    block_bits(x, least, bits);
    return bits[0] ? hb_lowest_bit(bits[0]) : 64 + hb_lowest_bit(bits[1]);
}

/* Whether all of a block's values are at least `least`. NaN is not, which a maximum may lose. */
INLINE int all_at_least(const vec *x, real least) {
    lanes fine = vec_ge(x[0], vec_splat(least));
    UNROLL for (int i = 1; i < VECTORS; i++) fine &= vec_ge(x[i], vec_splat(least));
    return lanes_to_bits(fine) == ALL_LANES;
}

INLINE int has_no_nan(const vec *x) {
    lanes fine = vec_ordered(x[0], x[1]);
    UNROLL for (int i = 2; i < VECTORS; i += 2) fine &= vec_ordered(x[i], x[i + 1]);
    return lanes_to_bits(fine) == ALL_LANES;
}

INLINE int all_at_most(const vec *x, real most) {
    lanes fine = vec_ge(vec_splat(most), x[0]);
    UNROLL for (int i = 1; i < VECTORS; i++) fine &= vec_ge(vec_splat(most), x[i]);
    return lanes_to_bits(fine) == ALL_LANES;
}

static double scan(const hb_row *row, double least, double *restrict maxima) {
    const ptrdiff_t whole = blocks_in_place(row), blocks = hb_blocks(row->size);
    real peak = NOTHING;
    buffer spare;
    for (ptrdiff_t block = 0; block < blocks; block++) {
        const vec *x = fetch_next(row, block, whole, (real)least, &spare);
        if (!(least > -INFINITY ? all_at_least(x, (real)least) : has_no_nan(x))) return NAN;
        real top = block_max(x);
        maxima[block] = top;
        peak = top > peak ? top : peak;
    }
    return peak;
}

/* Few blocks raise the peak, and one comparison clears the rest of that and of NaN. */
INLINE double best_by_blocks(const hb_row *row, double least, ptrdiff_t *token) {
    const ptrdiff_t whole = blocks_in_place(row), blocks = hb_blocks(row->size);
    ptrdiff_t best = 0;
    real peak = NOTHING;
    buffer spare;
    const vec *x = NULL;
    for (ptrdiff_t block = 0; block < blocks; block++) {
        x = fetch_next(row, block, whole, (real)least, &spare);
        const int rises = !all_at_most(x, peak);
        if ((rises || least > -INFINITY) && !all_at_least(x, (real)least)) return NAN;
        if (rises) peak = block_max(x), best = block;
    }
    if (best != blocks - 1) x = fetch(row, best, (real)least, &spare);
    *token = best * HB_BLOCK + first_at_least(x, peak);
    return peak;
}

/* A vector that straddles two cache lines is read twice, so a long row is cut at its first line. */
static double arg_max(const hb_row *row, double least, ptrdiff_t *token) {
    enum { LONG_ROW = 32 * HB_BLOCK };
    const ptrdiff_t skipped = (ptrdiff_t)(-(uintptr_t)row->data % 64);
    if (row->size < LONG_ROW || !skipped || !is_native(row))
        return best_by_blocks(row, least, token);
    hb_row head = *row, rest = *row;
    ptrdiff_t later;
    head.size = skipped / (ptrdiff_t)sizeof(real);
    rest.data += skipped, rest.size -= head.size;
    const double first = arg_max(&head, least, token), peak = arg_max(&rest, least, &later);
    if (isnan(first) || peak <= first) return first;
    if (!isnan(peak)) *token = head.size + later;
    return peak;
}

static double narrow(const hb_row *row, const uint64_t *mask, const double *maxima,
                     double *restrict left) {
    double peak = -INFINITY;
    buffer spare;
    for (ptrdiff_t block = 0; block < hb_blocks(row->size); block++) {
        double top = hides_none(mask, block)  ? maxima[block]
                     : hides_all(mask, block) ? -INFINITY
                                              : block_max(fetch_shown(row, mask, block, &spare));
        left[block] = top;
        peak = top > peak ? top : peak;
    }
    return peak;
}

static double peel(const hb_row *row, const uint64_t *mask, ptrdiff_t block, double value,
                   uint64_t *restrict ties) {
    const vec level = vec_splat((real)value), nothing = vec_splat(NOTHING);
    buffer spare;
    const vec *x = fetch_shown(row, mask, block, &spare);
    vec next[2] = {nothing, nothing};
    for (int w = 0; w < HB_WORDS; w++, x += 64 / LANES) {
        uint64_t equal = 0;
        UNROLL for (int i = 0; i < 64 / LANES; i++) {
            lanes reached = vec_ge(x[i], level);
            equal |= lanes_to_bits(reached & vec_ge(level, x[i])) << i * LANES;
            next[i % 2] = vec_pick(reached, next[i % 2], vec_max(next[i % 2], x[i]));
        }
        ties[w] = equal;
    }
    return vec_largest(vec_max(next[0], next[1]));
}

/* A row too short for a vector is padded, and otherwise its last vector overlaps the one before. */
static void mark_each(const hb_row *first, ptrdiff_t step, ptrdiff_t count, double least,
                      hb_margin margin, hb_marks *marks) {
    const ptrdiff_t size = first->size, last_at = size > LANES ? size - LANES : 0;
    const uint64_t present = size < LANES ? (UINT64_C(1) << size) - 1 : ALL_LANES;
    hb_row row = *first;
    buffer spare;
    spare.vectors[0] = vec_splat((real)least);
    for (; count; count--, row.data += step, marks++) {
        const real *x = is_native(&row) && size >= LANES ? (const real *)row.data : spare.values;
        if (x == spare.values) gather(&row, 0, size, spare.values);
        const vec last = *(const vec *)(x + last_at);
        vec top = last;
        lanes fine = vec_ge(last, vec_splat((real)least));
        for (ptrdiff_t at = 0; at < last_at; at += LANES) {
            top = vec_max(top, *(const vec *)(x + at));
            fine &= vec_ge(*(const vec *)(x + at), vec_splat((real)least));
        }
        const real peak = vec_largest(top), origin = margin.origin < 0 ? peak : x[margin.origin];
        const vec faint = vec_splat((real)(origin * margin.factor + margin.term));
        uint64_t bits = lanes_to_bits(vec_ge(last, faint)) & present, high = 0;
        bits <<= last_at % 64;
        if (size > 64) {
            high = (lanes_to_bits(vec_ge(last, faint)) << (64 - LANES)) >> (HB_BLOCK - size);
            bits = last_at < 64 ? bits : 0;
        }
        for (ptrdiff_t at = 0; at < last_at; at += LANES) {
            const uint64_t found = lanes_to_bits(vec_ge(*(const vec *)(x + at), faint)) << at % 64;
            if (at < 64) bits |= found;
            else high |= found;
        }
        *marks = (hb_marks){lanes_to_bits(fine) == ALL_LANES ? peak : NAN, {bits, high}};
    }
}
