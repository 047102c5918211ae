/* Instructions from text, and seeded numbers, for the tests of engine/isa/matrix. */
#ifndef TESTS_MATRIX_SUPPORT_H
#define TESTS_MATRIX_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"
#include "engine/isa/matrix/matrix.h"

/* In `operands`, {N} stands for a vector of N registers. The instruction lasts until the next call. */
const struct ptx_insn *instruction(const char *mnemonic, const char *operands);
int forget_instruction(void **state);

uint64_t next_random(void);
unsigned random_below(size_t limit);

#endif
