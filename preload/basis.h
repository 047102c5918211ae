/* What a verdict rests on besides its key, and so how long the cache may keep it. */
#ifndef PRELOAD_BASIS_H
#define PRELOAD_BASIS_H

#include "preload/cache.h"
#include "preload/trial.h"

/* Needs the trial's facts. */
struct fit basis_fit(const struct trial *trial);
/* Needs its rehearsal too, if the kernel has one. The result points into the trial. */
struct basis basis_of(const struct trial *trial);

#endif
