/* Tells a structure's padding from other shared bytes that nothing has written. */
#ifndef ENGINE_ORDER_PADDING_H
#define ENGINE_ORDER_PADDING_H

#include "engine/order/shadow.h"
#include "engine/program/code.h"

/* The byte at `address` is unwritten, and lies in the variable, which has `size_bytes` in this launch. */
bool padding_is_at(const struct shadow *shadow, const struct code *code, const struct shared_variable *variable,
                   uint32_t size_bytes, uint32_t address, uint32_t read_site);

#endif
