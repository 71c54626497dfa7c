/* A whole row as float64, for the searches that need every value of it. */

/* The natural logarithm of finite values from 0 up, good to two units in the last place. */
INLINE vec logarithm(vec x) {
    /* x = 2**n * m with m within a factor sqrt(2) of 1, and log(m) = 2 atanh((m - 1) / (m + 1)). */
    const uint64_t sqrt_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000,
                   two_to_52 = 0x4330000000000000;
    lanes normal = vec_ge(x, vec_splat(DBL_MIN));
    words bits = vec_to_words(vec_pick(normal, x, x * 0x1p54));
    words exponent = (bits + (one - sqrt_half)) >> 52;
    vec m = vec_from_words(bits + one - (exponent << 52));
    vec n = vec_from_words(exponent | two_to_52) -
            vec_pick(normal, vec_splat(0x1p52 + 1023), vec_splat(0x1p52 + 1023 + 54));
    vec s = (m - 1) / (m + 1), square = s * s, sum = vec_splat(2. / 21);
    UNROLL for (int i = 19; i > 0; i -= 2) sum = vec_fma(sum, square, vec_splat(2. / i));
    vec result = vec_fma(n, vec_splat(LN2), s * sum);
    return vec_pick(vec_ge(vec_splat(0), x), vec_splat(NOTHING), result);
}

/* Copy and check a packed row, four vectors at a time; return how many values that came to. */
INLINE ptrdiff_t copy_checked(const hb_row *row, int single, vec least, vec most, vec *out,
                              lanes *valid) {
    const char *data = row->data;
    const ptrdiff_t vectors = row->size / (4 * LANES) * 4;
    for (ptrdiff_t first = 0; first < vectors; first += 4)
        UNROLL for (int v = 0; v < 4; v++) {
            const ptrdiff_t i = first + v;
            vec x;
            if (single) x = vec_from_float32((const float *)data + i * LANES);
            else x = ((const vec *)data)[i];
            *valid &= vec_ge(x, least) & vec_ge(most, x);
            out[i] = x;
        }
    return vectors * LANES;
}

static int widen(const hb_row *row, int take_logarithm, double floor, double ceiling, double *out) {
    const vec least = vec_splat(floor), most = vec_splat(ceiling);
    const ptrdiff_t vectors = (row->size + LANES - 1) / LANES;
    lanes valid = vec_ge(most, most);
    vec *x = (vec *)out;
    x[vectors - 1] = least;
    ptrdiff_t start = 0;
    if (row->type == HB_FLOAT32 && is_packed(row)) /* the usual cases take one pass */
        start = copy_checked(row, 1, least, most, x, &valid);
    else if (is_native(row))
        start = copy_checked(row, 0, least, most, x, &valid);
    for (ptrdiff_t at = start, left = row->size - at; left > 0; at += HB_BLOCK, left -= HB_BLOCK)
        gather(row, at, left < HB_BLOCK ? left : HB_BLOCK, out + at);
    for (ptrdiff_t i = start / LANES; i < vectors; i++)
        valid &= vec_ge(x[i], least) & vec_ge(most, x[i]);
    for (ptrdiff_t i = 0; take_logarithm && i < vectors; i++) x[i] = logarithm(x[i]);
    return lanes_to_bits(valid) == ALL_LANES;
}
