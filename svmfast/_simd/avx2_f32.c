#define LEVEL 1
#define BITS 32
#define TABLE svmfast_avx2_f32
#include "table.h"
