/* What a printf reads in a rehearsal. Its values lie in the thread's frame, where its format says. */
#include "engine/interp/ops/service.h"

#include <ctype.h>
#include <string.h>

enum { UNKNOWN_CHARACTER = -1 };

struct string {
    const char *literal; /* the rest of it, if it is one */
    uint64_t address;
    provenance_id provenance;
    uint32_t left_bytes;
};

static void report_unknown(const struct caller *caller)
{
    cluster_gap(caller->warp->cluster, caller->step, "a printed string depends on unknown data");
}

/* False if it is not known. */
static bool read_local(const struct caller *caller, uint64_t address, uint32_t size_bytes, struct reg *value)
{
    struct access access = {.warp = caller->warp, .step = caller->step, .space = PTX_LOCAL, .lane = caller->lane};
    struct datum datum = {.unknown = UINT32_MAX};
    if (address + size_bytes <= local_end(caller->warp, caller->step, caller->lane))
        memory_get(&access, address, size_bytes, &datum);
    datum_to_lane(&datum, 0, size_bytes, value, caller->lane);
    if (datum.unknown)
        report_unknown(caller);
    return !datum.unknown;
}

/* The string that a pointer in local memory leads to. It is empty if that is null or not known. */
static struct string string_at(const struct caller *caller, uint64_t local_address, uint32_t most_bytes)
{
    struct reg *pointer = reg_scratch(caller->warp, 0);
    if (!read_local(caller, local_address, sizeof(uint64_t), pointer) || !pointer->value.at[caller->lane])
        return (struct string){0};
    struct string string = {NULL, pointer->value.at[caller->lane], provenance_of(pointer, caller->lane), most_bytes};
    const struct provenance *origin = launch_provenance(caller->warp->cluster->state, string.provenance);
    const uint64_t offset = string.address - origin->pointer;
    /* A literal is taken from the PTX, so that the verdict does not rest on the device's data. */
    if (variable_is_literal(origin->symbol) && offset < origin->symbol->size_bytes) {
        const uint64_t given = origin->symbol->initial_bytes, left = given > offset ? given - offset : 0;
        string.literal = (const char *)origin->symbol->initial + given - left;
        string.left_bytes = left < most_bytes ? (uint32_t)left : most_bytes;
    }
    return string;
}

/* 0 at its end, or at a bad address. */
static int next_character(const struct caller *caller, struct string *string)
{
    struct access access;
    struct datum datum;
    if (!string->left_bytes)
        return 0;
    string->left_bytes--;
    if (string->literal)
        return (unsigned char)*string->literal++;
    struct reg *base = reg_scratch(caller->warp, 0);
    reg_fill(base, string->address++, string->provenance);
    access_begin_at(&access, caller->warp, caller->step, base, (struct address_form){0}, 1U << caller->lane, ROLE_READ,
                    1, 1);
    if (!access_next(&access))
        return 0;
    caller->warp->cluster->steps_run++;
    memory_read(&access, access_lane(&access, caller->lane), 1, &datum);
    if (datum.suspect)
        taint_use(caller->warp, caller->step, caller->lane, datum.causes, USE_OPERAND);
    if (datum.unknown)
        report_unknown(caller);
    return datum.unknown ? UNKNOWN_CHARACTER : datum.value[0];
}

static void read_string(const struct caller *caller, uint64_t local_address, int precision)
{
    struct string string =
        string_at(caller, local_address, precision < 0 || precision > MAX_STRING_BYTES ? MAX_STRING_BYTES : precision);
    while (!string.literal && next_character(caller, &string) > 0)
        ;
}

struct printing {
    const struct caller *caller;
    struct string format;
    uint64_t next, end; /* of its values, and of the frame */
};

/* Returns where it lies. */
static uint64_t take_value(struct printing *printing, uint64_t size_bytes)
{
    const uint64_t at = (printing->next + size_bytes - 1) & -size_bytes;
    printing->next = at + size_bytes;
    if (printing->next <= printing->end)
        caller_use_bytes(printing->caller, at, size_bytes);
    return at;
}

/* Follows the format from after a percent sign to the letter of its conversion, and returns that. */
static int convert(struct printing *printing)
{
    const struct caller *caller = printing->caller;
    int c, precision = -1;
    uint64_t given_at = UINT64_MAX; /* a precision that is among the values */
    bool wide = false;
    while ((c = next_character(caller, &printing->format)) > 0 && strchr("#- +.*0123456789hlzjt", c)) {
        wide |= strchr("lzjt", c) != NULL;
        if (c == '.')
            precision = 0;
        else if (isdigit(c) && precision >= 0 && precision < MAX_STRING_BYTES)
            precision = precision * 10 + c - '0';
        else if (c == '*' && precision >= 0)
            given_at = take_value(printing, sizeof(int32_t));
        else if (c == '*')
            take_value(printing, sizeof(int32_t));
    }
    if (c <= 0 || !strchr("cdiouxXeEfFgGaAps", c))
        return c;
    const uint64_t at = take_value(printing, wide || strchr("eEfFgGaAps", c) ? sizeof(uint64_t) : sizeof(int32_t));
    struct reg *given = reg_scratch(caller->warp, 0);
    if (c == 's' && given_at == UINT64_MAX)
        read_string(caller, at, precision);
    else if (c == 's' && read_local(caller, given_at, sizeof(int32_t), given))
        read_string(caller, at, (int32_t)given->value.at[caller->lane]);
    return c;
}

void printf_rehearse(const struct caller *caller)
{
    const struct insn *insn = caller->step->insn;
    struct reg *values = reg_scratch(caller->warp, 0);
    if (!(insn->call.reads_strings || caller->warp->cluster->follows_taint) ||
        !read_local(caller, caller_address(caller, &insn->call.arguments[1]), sizeof(uint64_t), values))
        return;
    const uint64_t first = values->value.at[caller->lane];
    struct printing printing = {caller,
                                {insn->call.format, .left_bytes = MAX_STRING_BYTES},
                                .end = local_end(caller->warp, caller->step, caller->lane)};
    printing.next = first ? (uint32_t)(first - LOCAL_START) : printing.end;
    if (!insn->call.format)
        printing.format = string_at(caller, caller_address(caller, &insn->call.arguments[0]), MAX_STRING_BYTES);
    int c;
    do
        c = next_character(caller, &printing.format);
    while ((c == '%' ? convert(&printing) : c) > 0);
}
