/* Stream-ordered allocation. */
#ifndef VIRTUAL_DRIVER_CALLS_POOLS_H
#define VIRTUAL_DRIVER_CALLS_POOLS_H

#include "virtual/driver/memory/regions.h"

/* Frees a region, whether or not it came from a pool. */
void pool_free(struct region *region);

#endif
