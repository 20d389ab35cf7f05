#define LEVEL 1
#define BITS 64
#define TABLE svmfast_avx2_f64
#include "table.h"
