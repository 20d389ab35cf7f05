#define LEVEL 0
#define BITS 64
#define TABLE svmfast_baseline_f64
#include "table.h"
