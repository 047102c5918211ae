/* See exemptions.def. */
#ifndef ENGINE_ANALYSIS_EXEMPTIONS_H
#define ENGINE_ANALYSIS_EXEMPTIONS_H

#include <stdbool.h>

enum exemption {
#define EXEMPTION(name, ...) EXEMPT_##name,
#include "engine/analysis/exemptions.def"
#undef EXEMPTION
};

/* Ties the test that recognises an idiom to its row. */
static inline bool exempt(enum exemption idiom, bool applies)
{
    (void)idiom;
    return applies;
}

#endif
