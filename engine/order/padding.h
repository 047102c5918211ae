/* Tells a structure's padding from other shared bytes that nothing has written. */
#ifndef ENGINE_ORDER_PADDING_H
#define ENGINE_ORDER_PADDING_H

#include "engine/order/shadow.h"

/* The byte at `address` is unwritten, and lies in the variable. */
bool padding_is_at(const struct shadow *shadow, uint32_t variable_first, uint32_t variable_end, uint32_t address);

#endif
