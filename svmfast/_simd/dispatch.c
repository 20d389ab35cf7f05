/* Which tables of leaves this CPU can run. */
#include "simd.h"

extern const Leaves svmfast_baseline_f64, svmfast_baseline_f32;

#ifdef SVMFAST_X86
extern const Leaves svmfast_avx2_f64, svmfast_avx2_f32;
extern const Leaves svmfast_avx512_f64, svmfast_avx512_f32;
#endif

int svmfast_best_level(void) {
#ifdef SVMFAST_X86
    /* These also check that the operating system saves the wide registers. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") ? 2 : 1;
#endif
    return 0;
}

const Leaves *svmfast_leaves(int level, int single) {
    static const Leaves *const tables[][2] = {
        {&svmfast_baseline_f64, &svmfast_baseline_f32},
#ifdef SVMFAST_X86
        {&svmfast_avx2_f64, &svmfast_avx2_f32},
        {&svmfast_avx512_f64, &svmfast_avx512_f32},
#endif
    };
    return tables[level][single != 0];
}
