/* Exponentials of a row: summed while it is scanned, or kept as weights for sampling. */

/* A temperature as a fraction and a power of two, so that no extreme of it overflows. */
typedef struct {
    double fraction;
    real zoom; /* one over the power of two */
} heat;

static heat heat_of(double temperature) {
    const double extreme = BY_PRECISION(0x1p120, 0x1p1000);
    int exponent;
    double fraction = frexp(fmax(1 / extreme, fmin(temperature, extreme)), &exponent);
    return (heat){2 * fraction, (real)ldexp(2, -exponent)};
}

/* Distances are measured from the peak cut towards zero to a multiple of 32 such powers of two.
 * Measured from the peak itself they would be rounded, by more than the sum may be off. */
INLINE real origin_near(double peak, heat h) {
    double grain = 32 / (double)h.zoom, grains = peak / grain;
    return (real)(fabs(grains) < 0x1p53 ? (double)(int64_t)grains * grain : peak);
}

INLINE double exact_weight(double value, double origin, heat h) {
    return exp((value - origin) * h.zoom / h.fraction);
}

INLINE real sum_block(const curve *c, const vec *x, real origin, real zoom) {
    vec runs[RUNS] = {0}, scale;
    UNROLL for (int i = 0; i < VECTORS; i++) {
        vec weight = exponential(c, (x[i] - origin) * zoom, &scale);
        runs[i / RUN] = vec_fma(weight, scale, runs[i / RUN]);
    }
    return sum_runs(runs);
}

/* The origin follows the peak as that is found, and what has been summed is scaled to match. */
INLINE double scan_and_sum(const hb_row *row, heat h, int is_unit, double *restrict maxima,
                           double *restrict sums, double *log_total) {
    const curve c = is_unit ? unit_curve() : curve_at(h.fraction);
    const ptrdiff_t whole = blocks_in_place(row), blocks = hb_blocks(row->size);
    real peak = NOTHING, origin = -BY_PRECISION(FLT_MAX, DBL_MAX);
    ptrdiff_t faded = 0; /* the sums before this one have been scaled to nothing */
    double total = 0;
    buffer spare;
    vec scale;
    for (ptrdiff_t block = 0; block < blocks; block++) {
        const vec *x = fetch_next(row, block, whole, NOTHING, &spare);
        real top = block_max(x);
        maxima[block] = top;
        if (top > peak) {
            real moved = origin_near(peak = top, h);
            if (moved != origin && total > 0) {
                double factor = exact_weight(origin, moved, h);
                total *= factor;
                for (ptrdiff_t b = faded; sums && b < block; b++) {
                    sums[b] *= factor;
                    faded += b == faded && sums[b] == 0;
                }
            }
            origin = moved;
        }
        if (is_unit) x = afresh(x); /* otherwise it spills the curve instead, which is worse */
        /* Most models' origin is 0, and not subtracting it saves a tenth. */
        double sum = origin ? sum_block(&c, x, origin, h.zoom) : sum_block(&c, x, 0, h.zoom);
        total += sum;
        if (sums) sums[block] = sum;
    }
    /* The peak's weight comes from the same polynomial, so a certain token gets exactly 0. */
    vec weight = exponential(&c, vec_splat((peak - origin) * h.zoom), &scale);
    *log_total = total > 0 ? log(total / vec_largest(weight * scale)) : 0;
    return isnan(total) ? NAN : peak;
}

static double scan_softmax(const hb_row *row, double *maxima, double *log_total) {
    return scan_and_sum(row, (heat){1, 1}, 1, maxima, NULL, log_total);
}

static double scan_sums(const hb_row *row, double temperature, double *maxima, double *sums) {
    double ignored;
    return scan_and_sum(row, heat_of(temperature), 0, maxima, sums, &ignored);
}

static double weigh(const hb_row *row, const uint64_t *mask, const double *maxima, double peak,
                    double temperature, double least, void *weights,
                    double *restrict sums) {
    const heat h = heat_of(temperature);
    const real origin = origin_near(peak, h);
    const curve c = curve_at(h.fraction);
    buffer spare;
    for (ptrdiff_t block = 0; block < hb_blocks(row->size); block++) {
        sums[block] = 0;
        if (maxima[block] < least || maxima[block] == -INFINITY) continue;
        const vec *x = fetch_shown(row, mask, block, &spare);
        vec *out = (vec *)weights + block * VECTORS, runs[RUNS] = {0}, scale;
        UNROLL for (int i = 0; i < VECTORS; i++) {
            vec weight = exponential(&c, (x[i] - origin) * h.zoom, &scale);
            runs[i / RUN] += out[i] = weight * scale;
        }
        sums[block] = sum_runs(runs);
    }
    return exact_weight(peak, origin, h);
}

/* The last vector of a row overlaps the one before it. The lanes that it repeats weigh nothing. */
static void best_of_each(const hb_row *first, ptrdiff_t step, ptrdiff_t count, int32_t *tokens,
                         double *peaks, double *totals) {
    static const real lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const vec ids = *(const vec *)lane_numbers;
    const curve c = unit_curve();
    const ptrdiff_t before_last = (first->size - 1) / LANES, last_at = first->size - LANES;
    const lanes fresh = vec_ge(ids, vec_splat((real)(before_last * LANES - last_at)));
    hb_row row = *first;
    buffer spare;
    for (ptrdiff_t index = 0; index < count; index++, row.data += step) {
        const real *values = is_native(&row) ? (const real *)row.data : spare.values;
        if (values == spare.values) gather(&row, 0, row.size, spare.values);
        const vec *x = (const vec *)values, last = *(const vec *)(values + last_at);
        vec top = last, scale;
        for (ptrdiff_t i = 0; i < before_last; i++) top = vec_max(top, x[i]);
        const real peak = vec_largest(top), origin = peak > NOTHING ? peak : 0;
        top = vec_splat(peak);
        vec best = vec_pick(vec_ge(last, top), ids + (real)last_at, vec_splat(HB_BLOCK));
        vec run = exponential(&c, vec_pick(fresh, last - origin, vec_splat(NOTHING)), &scale);
        vec at = ids + (real)(before_last * LANES);
        double total = 0;
        run *= scale;
        for (ptrdiff_t i = before_last - 1; i >= 0; i--) {
            best = vec_pick(vec_ge(x[i], top), at -= LANES, best);
            vec weight = exponential(&c, x[i] - origin, &scale);
            run = vec_fma(weight, scale, run);
            if (i && i % RUN == 0) total += vec_sum(run), run = (vec){0};
        }
        tokens[index] = (int32_t)vec_smallest(best);
        peaks[index] = peak;
        totals[index] = total + vec_sum(run);
    }
}
