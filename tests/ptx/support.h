/* Short ways to parse a snippet of PTX in a test. The module lives until the next call. */
#ifndef TESTS_PTX_SUPPORT_H
#define TESTS_PTX_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "engine/front/ptx/ptx.h"

#define PTX_HEADER ".version 8.0\n.target sm_90a\n.address_size 64\n"

/* These fail the test if the text does not parse. */
struct ptx_module *module_of(const char *top_level);
const struct ptx_body *body_named(struct ptx_module *module, const char *name);
/* Statements of a kernel that has %r, %rd and %p registers and a shared array `tile`. They start at line 5. */
const struct ptx_body *body_of(const char *statements);

/* Fails the test unless the text, or one of its bodies, is refused with a reason that contains `expected`. */
void assert_refused(const char *text, const char *expected);

#endif
