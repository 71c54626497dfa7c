/* The little that the thread pool needs of C11's atomics, which MSVC lacks. */
#ifndef HB_ATOMICS_H
#define HB_ATOMICS_H

/* hb_fetch_add returns the value from before, and hb_swap_if whether it found `expected`. All are
 * sequentially consistent, but for hb_peek, which orders nothing. */
#ifdef _MSC_VER
#include <intrin.h>
#define hb_peek(place) (*(volatile int *)(place))
#define hb_fetch_add(place, amount) _InterlockedExchangeAdd((volatile long *)(place), amount)
#define hb_swap_if(place, expected, value) \
    (_InterlockedCompareExchange((volatile long *)(place), value, expected) == (expected))
#else
#define hb_peek(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define hb_fetch_add(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_SEQ_CST)
#define hb_swap_if(place, expected, value) __sync_bool_compare_and_swap(place, expected, value)
#endif

/* hb_pause idles for some 20 ns. hb_yield lets another thread have the core. */
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#define hb_pause() YieldProcessor()
#define hb_yield() SwitchToThread()
#else
#include <sched.h>
#define hb_yield() sched_yield()
#if defined(__x86_64__) || defined(__i386__)
#define hb_pause() __builtin_ia32_pause()
#elif defined(__aarch64__)
#define hb_pause() __asm__ volatile("isb")
#else
#define hb_pause()
#endif
#endif

#endif
