#define LEVEL 0
#define BITS 32
#define TABLE svmfast_baseline_f32
#include "table.h"
