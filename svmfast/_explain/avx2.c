#define LEVEL 1
#define PLAY svmfast_play_avx2
#include "play.h"
