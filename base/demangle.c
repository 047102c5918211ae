#include "base/demangle.h"

#include <stdlib.h>
#include <string.h>

/* The C++ ABI's demangler, which has no C header. */
char *cxa_demangle(const char *name, char *buffer, size_t *length, int *status) __asm__("__cxa_demangle");

char *demangle(struct arena *arena, const char *name)
{
    /* Without the prefix, a kernel called `f` would be read as the type `float`. */
    char *plain = strncmp(name, "_Z", 2) == 0 ? cxa_demangle(name, NULL, NULL, NULL) : NULL;
    char *copy = arena_text(arena, plain ? plain : name);
    free(plain);
    return copy;
}
