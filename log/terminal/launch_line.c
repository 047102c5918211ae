/* A launch from the flight recorder, written as the call that made it. */
#include "log/common/text.h"
#include "log/terminal/terminal.h"

#include <inttypes.h>

enum { MOST_ARGUMENT_BYTES = 16 };

/* The types are not known, so small values are shown as integers and the rest in hexadecimal. */
static void put_argument(FILE *out, const uint8_t *bytes, size_t size_bytes)
{
    enum { SMALL = 1 << 28 };
    if (size_bytes > sizeof(uint64_t)) {
        fputc('{', out);
        for (size_t i = 0; i < size_bytes && i < MOST_ARGUMENT_BYTES; i++)
            fprintf(out, "%02x", bytes[i]);
        if (size_bytes > MOST_ARGUMENT_BYTES)
            fprintf(out, "... %zu bytes", size_bytes);
        fputc('}', out);
        return;
    }
    uint64_t bits = 0;
    memcpy(&bits, bytes, size_bytes);
    int64_t value = size_bytes == sizeof(int32_t) ? (int32_t)bits : (int64_t)bits;
    if (value > -SMALL && value < SMALL)
        fprintf(out, "%" PRId64, value);
    else
        fprintf(out, "0x%" PRIx64, bits);
}

static void put_arguments(FILE *out, const struct flight_entry *entry, const struct launch_record *shape)
{
    uint32_t kept_bytes = flight_kept_bytes(&entry->launch);
    if (!entry->arguments) {
        fputs("...", out);
    } else if (!shape || !shape->parameter_count) {
        if (kept_bytes)
            put_argument(out, entry->arguments, kept_bytes);
    } else {
        for (size_t i = 0; i < shape->parameter_count; i++) {
            const struct logged_parameter *parameter = &shape->parameters[i];
            fputs(i ? ", " : "", out);
            if ((uint64_t)parameter->offset + parameter->size_bytes <= kept_bytes)
                put_argument(out, entry->arguments + parameter->offset, parameter->size_bytes);
            else
                fputs("...", out);
        }
    }
}

void put_flight_entry(FILE *out, const struct flight_entry *entry, const struct launch_record *shape)
{
    const struct flight_launch *launch = &entry->launch;
    put_visible(out, shape ? kernel_short_name(shape->kernel).text : "?");
    fprintf(out, "<<<%s, %s, %u, stream 0x%" PRIx64 ">>>(", dimensions(launch->grid).text,
            dimensions(launch->block).text, launch->dynamic_shared_bytes, launch->stream);
    put_arguments(out, entry, shape);
    fprintf(out, "): %s, %s", outcome_name(launch->outcome),
            launch->rejected  ? "refused"
            : entry->finished ? "finished"
                              : "not seen to finish");
}
