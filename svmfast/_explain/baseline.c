#define LEVEL 0
#define PLAY svmfast_play_baseline
#include "play.h"
