/* Which tables of leaves this CPU can run. */
#include "simd.h"

extern const Routines svmfast_baseline_f64, svmfast_baseline_f32;

#ifdef SVMFAST_X86
#include <cpuid.h>

extern const Routines svmfast_avx2_f64, svmfast_avx2_f32;
extern const Routines svmfast_avx512_f64, svmfast_avx512_f32;
#endif

/* The CPU is asked directly. With Zig's runtime, __builtin_cpu_supports always says no. */
int svmfast_best_level(void) {
#ifdef SVMFAST_X86
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 }; /* in XCR0: the registers that the system saves */
    unsigned a, b, c, d, saved, wanted = bit_OSXSAVE | bit_AVX | bit_FMA;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & wanted) != wanted) return 0;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (b & bit_AVX2 && (saved & YMM_STATE) == YMM_STATE)
        return b & bit_AVX512F && (saved & ZMM_STATE) == ZMM_STATE ? 2 : 1;
#endif
    return 0;
}

const Routines *svmfast_routines(int level, int float32) {
    static const Routines *const tables[][2] = {
        {&svmfast_baseline_f64, &svmfast_baseline_f32},
#ifdef SVMFAST_X86
        {&svmfast_avx2_f64, &svmfast_avx2_f32},
        {&svmfast_avx512_f64, &svmfast_avx512_f32},
#endif
    };
    return tables[level][float32 != 0];
}
