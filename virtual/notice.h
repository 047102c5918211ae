/* What the stand-in libraries say on stderr. */
#ifndef VIRTUAL_NOTICE_H
#define VIRTUAL_NOTICE_H

#include <stdatomic.h>

void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A failure that names a call or a feature, the first time for each `once`. */
void notice_unsupported(atomic_flag *once, const char *what);
/* The device cannot do what a GPU would. This also tells the command, which then fails the run. */
void notice_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
