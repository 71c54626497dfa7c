/* Turns any stretch of any row into a whole block of vectors, so that no kernel deals with types,
 * strides, tails or masks. A block that needs no work is read where it lies. */

enum { VECTORS = HB_BLOCK / LANES };

/* Room for a block that did need work. */
typedef union {
    _Alignas(64) real values[HB_BLOCK];
    vec vectors[VECTORS];
} buffer;

INLINE int is_packed(const hb_row *row) {
    ptrdiff_t size = hb_item_size(row->type);
    return row->stride == size && !row->swapped && !((uintptr_t)row->data & (size - 1));
}

INLINE int is_native(const hb_row *row) {
    return row->type == BY_PRECISION(HB_FLOAT32, HB_FLOAT64) && is_packed(row);
}

INLINE const vec *in_place(const hb_row *row, ptrdiff_t block) {
    return (const vec *)((const real *)row->data + block * HB_BLOCK);
}

/* Convert `count` vectors of a packed row, from token `start` on. */
INLINE void convert(const hb_row *row, ptrdiff_t start, ptrdiff_t count, vec *out) {
    const uint16_t *halves = (const uint16_t *)row->data;
    if (row->type == HB_FLOAT16)
        for (ptrdiff_t i = 0; i < count; i++) out[i] = vec_from_float16(halves + start + i * LANES);
    else if (row->type == HB_BFLOAT16)
        for (ptrdiff_t i = 0; i < count; i++)
            out[i] = vec_from_bfloat16(halves + start + i * LANES);
    else if (row->type == BY_PRECISION(HB_FLOAT32, HB_FLOAT64))
        for (ptrdiff_t i = 0; i < count; i++)
            out[i] = ((const vec *)((const real *)row->data + start))[i];
    else
        for (ptrdiff_t i = 0; i < count; i++)
            out[i] = vec_from_float32((const float *)row->data + start + i * LANES);
}

INLINE void pack_items(const hb_row *row, ptrdiff_t start, ptrdiff_t count, ptrdiff_t size,
                       char *out) {
    const char *from = row->data + start * row->stride;
    const ptrdiff_t stride = row->stride;
    if (!row->swapped)
        UNROLL_BY(4) for (ptrdiff_t i = 0; i < count; i++)
            memcpy(out + i * size, from + i * stride, (size_t)size);
    else
        for (ptrdiff_t i = 0; i < count; i++)
            for (ptrdiff_t b = 0; b < size; b++)
                out[i * size + b] = from[i * stride + size - 1 - b];
}

/* Copy `count` tokens of any row, from `start` on: at most a block. */
INLINE void gather(const hb_row *source, ptrdiff_t start, ptrdiff_t count, real *out) {
    union {
        uint16_t halves[HB_BLOCK];
        float singles[HB_BLOCK];
    } packed;
    hb_row row = *source;
    if (count < LANES) {
        for (ptrdiff_t i = 0; i < count; i++) out[i] = (real)hb_value(&row, start + i);
        return;
    }
    if (!is_packed(&row)) {
        if (row.type == BY_PRECISION(HB_FLOAT32, HB_FLOAT64)) {
            pack_items(&row, start, count, sizeof(real), (char *)out);
            return;
        }
        if (row.type == HB_FLOAT32) pack_items(&row, start, count, 4, (char *)&packed);
        else pack_items(&row, start, count, 2, (char *)&packed);
        row.data = (const char *)&packed;
        start = 0;
    }
    convert(&row, start, count / LANES, (vec *)out);
    if (count % LANES)
        convert(&row, start + count - LANES, 1, (vec *)(out + count - LANES)); /* overlaps */
}

static void gather_block(const hb_row *row, ptrdiff_t start, real padding, buffer *spare) {
    ptrdiff_t count = row->size - start < HB_BLOCK ? row->size - start : HB_BLOCK;
    UNROLL for (int i = 0; i < VECTORS; i++) spare->vectors[i] = vec_splat(padding);
    gather(row, start, count, spare->values);
}

/* A block's values, with `padding` past the end of the row. */
INLINE const vec *fetch(const hb_row *row, ptrdiff_t block, real padding, buffer *spare) {
    ptrdiff_t start = block * HB_BLOCK;
    if (start + HB_BLOCK > row->size || !is_packed(row))
        gather_block(row, start, padding, spare);
    else if (is_native(row))
        return in_place(row, block);
    else
        convert(row, start, VECTORS, spare->vectors);
    return spare->vectors;
}

INLINE ptrdiff_t blocks_in_place(const hb_row *row) {
    return is_native(row) ? row->size / HB_BLOCK : 0;
}

/* The processor's own prefetching stops at each page, and falls behind on rows from main memory. */
INLINE void look_ahead(const char *block, size_t size) {
    enum { AHEAD = 1 << 12, LINE = 64 };
    UNROLL for (size_t at = 0; at < size; at += LINE) PREFETCH((uintptr_t)block + AHEAD + at);
}

/* As fetch, in the first pass over a row, of which `whole` blocks are in place. So little is done
 * to each that fetch's tests would show. */
INLINE const vec *fetch_next(const hb_row *row, ptrdiff_t block, ptrdiff_t whole, real padding,
                             buffer *spare) {
    if (block < whole) {
        look_ahead((const char *)in_place(row, block), sizeof(buffer));
        return in_place(row, block);
    }
    if (row->stride == 2) look_ahead(row->data + block * HB_BLOCK * 2, HB_BLOCK * 2);
    return fetch(row, block, padding, spare);
}

INLINE int hides_none(const uint64_t *mask, ptrdiff_t block) {
    uint64_t shown = UINT64_MAX;
    for (int w = 0; mask && w < HB_WORDS; w++) shown &= mask[block * HB_WORDS + w];
    return shown == UINT64_MAX;
}

INLINE int hides_all(const uint64_t *mask, ptrdiff_t block) {
    uint64_t shown = 0;
    for (int w = 0; w < HB_WORDS; w++) shown |= mask[block * HB_WORDS + w];
    return !shown;
}

/* As fetch, with -inf for padding and for the tokens that the mask hides. */
INLINE const vec *fetch_shown(const hb_row *row, const uint64_t *mask, ptrdiff_t block,
                              buffer *spare) {
    const vec *x = fetch(row, block, NOTHING, spare);
    if (hides_none(mask, block)) return x;
    UNROLL for (int i = 0; i < VECTORS; i++) {
        uint64_t bits = mask[block * HB_WORDS + i * LANES / 64] >> (i * LANES % 64);
        spare->vectors[i] = vec_pick(lanes_from_bits(bits), x[i], vec_splat(NOTHING));
    }
    return spare->vectors;
}

/* Makes the compiler read a block again, where it would keep it in registers and spill them. */
INLINE const vec *afresh(const vec *x) {
#ifdef __GNUC__
    __asm__("" : "+r"(x));
#endif
    return x;
}

INLINE real block_max(const vec *x) {
    vec even = x[0], odd = x[1];
    UNROLL for (int i = 2; i < VECTORS; i += 2) {
        even = vec_max(even, x[i]);
        odd = vec_max(odd, x[i + 1]);
    }
    return vec_largest(vec_max(even, odd));
}

/* A block is summed in short runs, and those in pairs, so that few roundings pile up. */
enum { RUN = 4, RUNS = VECTORS / RUN };

INLINE real sum_runs(vec *runs) {
    UNROLL for (int half = RUNS / 2; half > 0; half /= 2)
        UNROLL for (int i = 0; i < half; i++) runs[i] += runs[i + half];
    return vec_sum(runs[0]);
}

/* Set a bit for each value of a block that is at least `least`. */
INLINE void block_bits(const vec *x, real least, uint64_t *bits) {
    for (int w = 0; w < HB_WORDS; w++, x += 64 / LANES) {
        uint64_t found = 0;
        UNROLL for (int i = 0; i < 64 / LANES; i++)
            found |= lanes_to_bits(vec_ge(x[i], vec_splat(least))) << i * LANES;
        bits[w] = found;
    }
}
