/* What the stand-in libraries say on stderr. */
#ifndef VIRTUAL_NOTICE_H
#define VIRTUAL_NOTICE_H

#include <stdatomic.h>
#include <stdbool.h>

/* `fails_run`: the device cannot do what a GPU would. This also tells the command, which then fails the run. */
void notice(bool fails_run, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define notice_failure(...) notice(true, __VA_ARGS__)
/* A failure that names a call or a feature, the first time for each `once`. */
void notice_unsupported(atomic_flag *once, const char *what);

#endif
