/* Turns parsed records back into data. A member that is missing or of the wrong kind counts as absent. */
#ifndef LOG_READ_DECODE_H
#define LOG_READ_DECODE_H

#include "base/arena.h"
#include "log/read/json_tree.h"
#include "log/records/flight.h"
#include "log/records/records.h"

/* Results live in `arena`, which must have an escape. */
struct decoder {
    struct arena *arena;
    bool borrows; /* text is not copied, and goes with the parsed line; pictures and stacks are left out */
};

const char *decode_text(const struct decoder *decoder, const struct json *object, const char *key);
const char *const *decode_texts(const struct decoder *decoder, const struct json *array, size_t *count);
/* The members that tell one shape from another, with borrowed text; and all members. */
struct launch_record decode_launch_shape(const struct json *record);
struct launch_record decode_launch(const struct decoder *decoder, const struct json *record);
struct diagnostic decode_finding(const struct decoder *decoder, const struct json *record);
struct flight_entry decode_flight(const struct decoder *decoder, const struct json *record);
void decode_outcomes(const struct json *record, uint64_t outcomes[OUTCOME_COUNT]);

#endif
