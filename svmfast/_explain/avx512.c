#define LEVEL 2
#define PLAY svmfast_play_avx512
#include "play.h"
