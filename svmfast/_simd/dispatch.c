/* Which tables of routines this CPU can run. */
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
    const unsigned wanted = bit_OSXSAVE | bit_AVX | bit_FMA;
    unsigned eax, ebx, ecx, edx, saved;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return 0;
    if ((ecx & wanted) != wanted) return 0;
    if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
    const int has_avx2 = (ebx & bit_AVX2) && (saved & YMM_STATE) == YMM_STATE;
    const int has_avx512 = (ebx & bit_AVX512F) && (saved & ZMM_STATE) == ZMM_STATE;
    if (has_avx2 && has_avx512) return 2;
    if (has_avx2) return 1;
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
