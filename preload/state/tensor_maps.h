/* The table of tensor maps. A map is opaque and is copied about freely, so it is known by its bytes. */
#ifndef PRELOAD_STATE_TENSOR_MAPS_H
#define PRELOAD_STATE_TENSOR_MAPS_H

#include "engine/engine.h"

void tensor_maps_add(const void *opaque, const struct tensor_map *map);
bool tensor_maps_find(const void *opaque, struct tensor_map *map);
/* Whether the table is full, so that it may have forgotten some. */
bool tensor_maps_have_overflowed(void);

#endif
