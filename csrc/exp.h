/* exp(d / t), for a distance d from some origin and a temperature t.
 *
 * It is 2**(n / STEPS) * exp(r / t), where n is the nearest whole number of steps of
 * t ln(2) / STEPS, and r is what remains of d. The more steps a table in registers can hold, the
 * shorter is the polynomial in r. */

#define LN2 0.6931471805599453
enum {
    STEPS = 1 << TABLE_BITS,
    STEP_SHIFT = BY_PRECISION(23, 52) - TABLE_BITS, /* from n to its place in a number's bits */
    EXPONENT_BIAS = BY_PRECISION(127, 1023)
};

/* Minimax fits for float32, good to 8e-8, and for float64 Taylor's series, good to 2e-16. */
#if HB_BITS == 64
static const double TERMS[] = {
    1,         1,          1. / 2,      1. / 6,       1. / 24,       1. / 120,      1. / 720,
    1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600};
enum { DEGREE = TABLE_BITS == 4 ? 7 : 12 };
#elif TABLE_BITS == 5
static const double TERMS[] = {1, 1.00001475, 0.4999963122};
enum { DEGREE = 2 };
#elif TABLE_BITS == 3
static const double TERMS[] = {1, 1.000000059, 0.5000783546, 0.1666509993};
enum { DEGREE = 3 };
#else
static const double TERMS[] = {
    1, 0.9999996181, 0.4999888686, 0.1666757716, 0.04191587434, 0.008297583218};
enum { DEGREE = 5 };
#endif

static const double ROOTS_OF_TWO[32] = { /* 2**(i / 32) */
    1.0, 1.0218971486541166, 1.0442737824274138, 1.0671404006768237,
    1.0905077326652577, 1.1143867425958924, 1.1387886347566916, 1.1637248587775775,
    1.189207115002721, 1.215247359980469, 1.241857812073484, 1.2690509571917332,
    1.2968395546510096, 1.3252366431597413, 1.3542555469368927, 1.383909881963832,
    1.4142135623730951, 1.4451808069770467, 1.4768261459394993, 1.5091644275934228,
    1.5422108254079407, 1.5759808451078865, 1.6104903319492543, 1.645755478153965,
    1.681792830507429, 1.718619298122478, 1.7562521603732995, 1.7947090750031072,
    1.8340080864093424, 1.8741676341103, 1.9152065613971474, 1.9571441241754002};

typedef struct {
    vec lowest; /* at and below this distance the exponential is exactly 0 */
    vec steps_per_unit;
    vec step, step_rest; /* negated, and split so that n times the first part is exact */
    int is_split;
    vec terms[DEGREE + 1];
    words table[2]; /* what turns n, shifted, into the bits of 2**(n / STEPS) */
} curve;

INLINE curve curve_at(double temperature) {
    const double step = temperature * LN2 / STEPS, grid = BY_PRECISION(0x1p14, 0x1p40) * STEPS;
    const double coarse = (double)(int64_t)(step * grid) / grid;
    word table[2 * LANES] = {0};
    double power = 1;
    curve c;
    c.is_split = 1;
    c.lowest = vec_splat((real)(-EXPONENT_BIAS * STEPS * step));
    c.steps_per_unit = vec_splat((real)(1 / step));
    c.step = vec_splat((real)-coarse);
    c.step_rest = vec_splat((real)(coarse - step));
    UNROLL for (int i = 0; i <= DEGREE; i++, power /= temperature)
        c.terms[i] = vec_splat((real)(TERMS[i] * power));
    UNROLL for (int i = 0; i < STEPS; i++) {
        const real root = (real)ROOTS_OF_TWO[i * 32 / STEPS];
        memcpy(&table[i], &root, sizeof root);
        table[i] -= (word)(EXPONENT_BIAS * STEPS + i) << STEP_SHIFT;
    }
    memcpy(c.table, table, sizeof table);
    return c;
}

/* At temperature 1 a fused multiplication can take the step whole, as ln(2) happens to lie within
 * 3e-9 of a float. */
INLINE curve unit_curve(void) {
    curve c = curve_at(1);
#if HB_BITS == 32 && (defined(HB_AVX512) || defined(HB_AVX2) || defined(HB_NEON))
    c.step = vec_splat((real)(-LN2 / STEPS));
    c.is_split = 0;
#endif
    return c;
}

/* The exponential is the product of the result and `scale`. NaN stays NaN. */
INLINE vec exponential(const curve *c, vec distance, vec *scale) {
    /* Adding this rounds to a whole number, leaving n plus the exponent's bias in the low bits. */
    const vec rounder = vec_splat((real)(BY_PRECISION(0x1.8p23, 0x1.8p52) + EXPONENT_BIAS * STEPS));
    vec d = vec_max(c->lowest, distance);
    vec rounded = vec_fma(d, c->steps_per_unit, rounder), n = rounded - rounder;
    vec r = vec_fma(n, c->step, d);
    if (c->is_split) r = vec_fma(n, c->step_rest, r);
    vec sum = c->terms[DEGREE];
    UNROLL for (int i = DEGREE - 1; i >= 0; i--) sum = vec_fma(sum, r, c->terms[i]);
    words bits = vec_to_words(rounded);
    *scale = vec_from_words((bits << STEP_SHIFT) + vec_look_up(c->table, bits));
    return sum;
}
