#define LEVEL 2
#define BITS 64
#define TABLE svmfast_avx512_f64
#include "table.h"
