/* The vector type that the kernels are written over: LANES values of type `real`.
 *
 * A file in targets/ chooses the instruction set (HB_AVX512, HB_AVX2, HB_SSE2, HB_NEON, or none for
 * plain C, where a vector is one value) and the precision (HB_BITS). Arithmetic uses C's operators.
 * All else is an intrinsic, as compilers make slow code of portable maxima and comparisons.
 *
 *   lanes               the result of a comparison: a truth value for each lane
 *   vec_max(a, b)       is NaN where b is
 *   vec_ordered(a, b)   holds where neither is NaN
 *   vec_fma(a, b, c)    a * b + c, fused where the processor can
 *   vec_pick(m, a, b)   a where m holds, else b
 *   vec_look_up(t, i)   entries of a table of 2**TABLE_BITS words, by the lowest bits of i
 */

#if HB_BITS == 32
typedef float real;
typedef uint32_t word;
#define BY_PRECISION(single, wide) single
#else
typedef double real;
typedef uint64_t word;
#define BY_PRECISION(single, wide) wide
#endif

#if defined(HB_AVX512)
#define VEC_BYTES 64
#elif defined(HB_AVX2)
#define VEC_BYTES 32
#elif defined(HB_SSE2) || defined(HB_NEON)
#define VEC_BYTES 16
#endif

#ifdef VEC_BYTES
#define LANES (VEC_BYTES * 8 / HB_BITS)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL_BY(count) PRAGMA(GCC unroll count)
#define PREFETCH(address) __builtin_prefetch((const void *)(address), 0, 2)
/* Aligned as one value is, so that a row can be read from wherever it starts. */
typedef real vec __attribute__((vector_size(VEC_BYTES), aligned(sizeof(real)), may_alias));
typedef word words __attribute__((vector_size(VEC_BYTES)));
#else
#define LANES 1
#define INLINE static inline
#define UNROLL_BY(count)
#define PREFETCH(address) ((void)(address))
typedef real vec;
typedef word words;
#endif

#define UNROLL UNROLL_BY(32)

INLINE vec vec_splat(real x) { return x - (vec){0}; }

#if defined(HB_AVX512)

#define OP(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#define COMPARE BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)
typedef BY_PRECISION(__mmask16, __mmask8) lanes;
INLINE vec vec_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return OP(min)(a, b); }
INLINE vec vec_fma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }
INLINE lanes vec_ge(vec a, vec b) { return COMPARE(a, b, _CMP_GE_OQ); }
#define vec_ordered(a, b) COMPARE(a, b, _CMP_ORD_Q)
INLINE vec vec_pick(lanes m, vec a, vec b) { return OP(mask_blend)(m, b, a); }
INLINE uint64_t lanes_to_bits(lanes m) { return m; }
INLINE lanes lanes_from_bits(uint64_t bits) { return (lanes)bits; }
INLINE real vec_largest(vec a) { return OP(reduce_max)(a); }
INLINE real vec_sum(vec a) { return OP(reduce_add)(a); }
#define TABLE_BITS BY_PRECISION(5, 4)
INLINE words vec_look_up(const words *table, words index) {
    return (words)OP(permutex2var)((vec)table[0], (__m512i)index, (vec)table[1]);
}
#if HB_BITS == 32
#define vec_from_float16(p) _mm512_cvtph_ps(_mm256_loadu_si256((const void *)(p)))
#define vec_from_bfloat16(p) \
    ((vec)((words)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)(p))) << 16))
#else
#define vec_from_float32(p) _mm512_cvtps_pd(_mm256_loadu_ps(p))
#define vec_from_float16(p) \
    _mm512_cvtps_pd(_mm256_maskz_cvtph_ps(0xff, _mm_loadu_si128((const void *)(p))))
#endif

#elif defined(HB_AVX2) || defined(HB_SSE2)

#define HALF(name) BY_PRECISION(_mm_##name##_ps, _mm_##name##_pd)
typedef words lanes;
#ifdef HB_AVX2
#define OP(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
#define FOLD_HALVES(name, a) HALF(name)(OP(extractf128)(a, 0), OP(extractf128)(a, 1))
INLINE vec vec_fma(vec a, vec b, vec c) { return OP(fmadd)(a, b, c); }
INLINE vec vec_pick(lanes m, vec a, vec b) { return OP(blendv)(b, a, (vec)m); }
#define vec_ordered(a, b) ((lanes)OP(cmp)(a, b, _CMP_ORD_Q))
#if HB_BITS == 32
#define TABLE_BITS 3
INLINE words vec_look_up(const words *table, words index) {
    return (words)_mm256_permutevar8x32_ps((vec)table[0], (__m256i)index);
}
#define vec_from_float16(p) _mm256_cvtph_ps(_mm_loadu_si128((const void *)(p)))
#define vec_from_bfloat16(p) \
    ((vec)((words)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(p))) << 16))
#else
#define vec_from_float32(p) _mm256_cvtps_pd(_mm_loadu_ps(p))
#define vec_from_float16(p) _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadl_epi64((const void *)(p))))
#endif
#else
#define OP HALF
#define FOLD_HALVES(name, a) a
INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
INLINE vec vec_pick(lanes m, vec a, vec b) { return (vec)((m & (words)a) | (~m & (words)b)); }
#endif
#if HB_BITS == 32
#define FOLD(name, a)                              \
    __m128 x = FOLD_HALVES(name, a);               \
    x = HALF(name)(x, _mm_movehl_ps(x, x));        \
    return HALF(name)(x, _mm_shuffle_ps(x, x, 1))[0]
#else
#define FOLD(name, a)                 \
    __m128d x = FOLD_HALVES(name, a); \
    return HALF(name)(x, _mm_unpackhi_pd(x, x))[0]
#endif
INLINE vec vec_max(vec a, vec b) { return OP(max)(a, b); }
INLINE vec vec_min(vec a, vec b) { return OP(min)(a, b); }
INLINE lanes vec_ge(vec a, vec b) { return (lanes)(a >= b); }
INLINE uint64_t lanes_to_bits(lanes m) { return (uint64_t)OP(movemask)((vec)m); }
INLINE real vec_largest(vec a) { FOLD(max, a); }
INLINE real vec_sum(vec a) { FOLD(add, a); }

#elif defined(HB_NEON)

#define OP(name) BY_PRECISION(name##q_f32, name##q_f64)
typedef BY_PRECISION(uint32x4_t, uint64x2_t) lanes;
INLINE vec vec_max(vec a, vec b) { return OP(vmax)(a, b); }
INLINE vec vec_min(vec a, vec b) { return OP(vmin)(a, b); }
INLINE vec vec_fma(vec a, vec b, vec c) { return OP(vfma)(c, a, b); }
INLINE lanes vec_ge(vec a, vec b) { return OP(vcge)(a, b); }
INLINE vec vec_pick(lanes m, vec a, vec b) { return OP(vbsl)(m, a, b); }
INLINE real vec_largest(vec a) { return OP(vmaxv)(a); }
INLINE real vec_sum(vec a) { return OP(vaddv)(a); }
INLINE uint64_t lanes_to_bits(lanes m) {
    return BY_PRECISION(vaddvq_u32(m & ((lanes){1, 2, 4, 8})), vaddvq_u64(m & ((lanes){1, 2})));
}
#if HB_BITS == 32
#define vec_from_float16(p) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)))
#define vec_from_bfloat16(p) ((vec)vshll_n_u16(vld1_u16(p), 16))
#else
#define vec_from_float32(p) vcvt_f64_f32(vld1_f32(p))
#endif

#else

typedef int lanes;
INLINE vec vec_max(vec a, vec b) { return a > b ? a : b; }
INLINE vec vec_min(vec a, vec b) { return a < b ? a : b; }
INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
INLINE lanes vec_ge(vec a, vec b) { return a >= b; }
INLINE vec vec_pick(lanes m, vec a, vec b) { return m ? a : b; }
INLINE uint64_t lanes_to_bits(lanes m) { return (uint64_t)m; }
INLINE lanes lanes_from_bits(uint64_t bits) { return bits & 1; }
INLINE real vec_largest(vec a) { return a; }
INLINE real vec_sum(vec a) { return a; }

#endif

#if defined(VEC_BYTES) && !defined(HB_AVX512)
INLINE lanes lanes_from_bits(uint64_t bits) {
    static const word each[] = {1, 2, 4, 8, 16, 32, 64, 128};
    words own;
    memcpy(&own, each, sizeof own);
    return (lanes)((own & (word)bits) == own);
}
#endif

/* Where there is no instruction for a conversion, the compiler does what it can with a loop. */
#define CONVERSION(name, source, convert)                         \
    INLINE vec name(const source *p) {                            \
        real each[LANES];                                         \
        for (int i = 0; i < LANES; i++) each[i] = convert(p[i]);  \
        return *(const vec *)each;                                \
    }
#ifndef vec_from_float16
CONVERSION(vec_from_float16, uint16_t, hb_from_float16)
#endif
#ifndef vec_from_bfloat16
CONVERSION(vec_from_bfloat16, uint16_t, hb_from_bfloat16)
#endif
#ifndef vec_from_float32
CONVERSION(vec_from_float32, float, (real))
#endif

#ifndef vec_ordered
#define vec_ordered(a, b) (vec_ge(a, a) & vec_ge(b, b))
#endif

#ifndef TABLE_BITS
#define TABLE_BITS 0
#define vec_look_up(table, index) ((table)[0])
#endif

/* a + b. On AMD's cores additions and maxima compete for two pipes while the multipliers idle, so
 * this adds on those. `one` must be a 1 that the compiler cannot see through. */
INLINE vec vec_add_aside(vec one, vec a, vec b) {
#if defined(HB_AVX512) || defined(HB_AVX2)
    return vec_fma(one, a, b);
#else
    (void)one;
    return a + b;
#endif
}

/* Two doubles, for work so narrow that crossing a wider vector would cost more than it saves. */
#if defined(VEC_BYTES) && HB_BITS == 64
#define HAS_DUOS
typedef double duo __attribute__((vector_size(16), aligned(8), may_alias));
#ifdef HB_NEON
INLINE duo duo_max(duo a, duo b) { return vmaxq_f64(a, b); }
#else
INLINE duo duo_max(duo a, duo b) { return _mm_max_pd(a, b); }
#endif
INLINE duo duo_swap(duo a) { return (duo){a[1], a[0]}; }
#endif

INLINE words vec_to_words(vec a) {
    words bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}

INLINE vec vec_from_words(words bits) {
    vec a;
    memcpy(&a, &bits, sizeof a);
    return a;
}

INLINE real vec_smallest(vec a) { return -vec_largest(-a); }

#define ALL_LANES ((UINT64_C(1) << LANES) - 1)
#define NOTHING ((real)-INFINITY)
