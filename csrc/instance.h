/* Compiles every kernel for one instruction set and precision, under the name HB_NAME.
 * Only the kernels get the wider instructions, so the library loads on any processor. */
#include <float.h>

#include "targets.h"

#if defined(HB_AVX512) || defined(HB_AVX2) || defined(HB_SSE2)
#include <immintrin.h>
#elif defined(HB_NEON)
#include <arm_neon.h>
#endif

#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define COMPILE_FOR(features) \
    PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#else
#define COMPILE_FOR(features) PRAGMA(GCC target(features))
#endif
#ifdef HB_AVX512
COMPILE_FOR("avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,bmi,bmi2,popcnt")
#elif defined(HB_AVX2)
COMPILE_FOR("avx2,fma,f16c,bmi,bmi2,popcnt")
#endif

#include "vec.h"

#include "block.h"
#include "exp.h"
#include "scan.h"
#include "select.h"
#include "softmax.h"

const hb_row_kernels BY_PRECISION(HB_NAME(float32), HB_NAME(float64)) = {
    scan, arg_max, scan_softmax, scan_sums, narrow, peel, weigh, tally, collect, unpack,
    best_of_each, mark_each};

#if HB_BITS == 64
#include "leads.h"
#include "max_plus.h"
#include "trace.h"
#include "trellis.h"
#include "widen.h"

const hb_wide_kernels HB_NAME(wide) = {widen, max_plus, best_source, trace, advance};
#endif

#if defined(__clang__) && (defined(HB_AVX512) || defined(HB_AVX2))
#pragma clang attribute pop
#endif
