/* CUPTI's activity API, loaded when it is first needed. It is optional. */
#ifndef CUPTI_LIBRARY_H
#define CUPTI_LIBRARY_H

#include "cupti/recorder.h"

#include <cupti_activity.h>

#define CUPTI_CALLS(CALL)                   \
    CALL(cuptiActivityRegisterCallbacks)    \
    CALL(cuptiActivityEnable)               \
    CALL(cuptiActivityDisable)              \
    CALL(cuptiActivityFlushAll)             \
    CALL(cuptiActivityGetNextRecord)        \
    CALL(cuptiActivityGetNumDroppedRecords) \
    CALL(cuptiFinalize)

struct cupti {
#define DECLARE(name) __typeof__(name) *(name);
    CUPTI_CALLS(DECLARE)
#undef DECLARE
};

bool cupti_load(struct cupti *cupti, symbol_finder *find_symbol);

#endif
