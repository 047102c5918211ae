/* The cache audit, for tests of the checker itself: every hit is judged afresh, and a difference ends the process. */
#ifndef PRELOAD_AUDIT_H
#define PRELOAD_AUDIT_H

#include "preload/cache.h"

/* Whether ASYNCCHECK_INTERNAL_AUDIT is 1. */
bool audit_is_on(void);
/* `fresh` is NULL if the launch now breaks a launch rule. `reason` is that of its verdict, or NULL. */
void audit_compare(const struct function *function, const struct ruling *cached, const struct ruling *fresh,
                   const char *reason);

#endif
