/* What is libcudart.so.13's own. Its calls that CUDA 12 spells or types otherwise are all in forwarded.txt. */
#include <cuda_runtime_api.h>

#include "virtual/runtime/runtime.h"

const int runtime_version = CUDART_VERSION;
