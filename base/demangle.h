/* C++ names as their authors wrote them. */
#ifndef BASE_DEMANGLE_H
#define BASE_DEMANGLE_H

#include "base/arena.h"

/* A copy of `name` if it is not a mangled one. */
char *demangle(struct arena *arena, const char *name);

#endif
