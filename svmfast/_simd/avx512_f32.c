#define LEVEL 2
#define BITS 32
#define TABLE svmfast_avx512_f32
#include "table.h"
