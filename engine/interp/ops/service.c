/* The functions that the driver provides to kernels: vprintf, __assertfail, malloc and free. */
#include "engine/interp/ops/service.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SPECIFIER_BYTES = 48, MAX_FIELD_WIDTH = 4096, STANDARD_OUTPUT = 1, STANDARD_ERROR = 2 };

static size_t slot_index(const struct caller *caller, const struct frame_slot *slot)
{
    return (size_t)caller->lane * caller->warp->local_stride + caller_address(caller, slot);
}

static uint64_t argument(const struct caller *caller, unsigned index)
{
    const struct frame_slot *slot = &caller->step->insn->call.arguments[index];
    uint64_t value = 0;
    memcpy(&value, caller->warp->local.value + slot_index(caller, slot), slot->size_bytes < 8 ? slot->size_bytes : 8);
    return value;
}

static void set_result(const struct caller *caller, uint64_t value, enum byte_state state)
{
    const struct frame_slot *slot = caller->step->insn->call.results;
    if (!caller->step->insn->call.result_count)
        return;
    memcpy(caller->warp->local.value + slot_index(caller, slot), &value, slot->size_bytes < 8 ? slot->size_bytes : 8);
    if (caller->warp->local.state)
        memset(caller->warp->local.state + slot_index(caller, slot), state, slot->size_bytes);
}

/* Reads up to 8 bytes at a generic address. A bad one is announced like any other, and gives 0. */
static uint64_t peek(const struct caller *caller, uint64_t address, uint32_t size_bytes)
{
    struct reg *base = reg_scratch(caller->warp, 0);
    struct access access;
    uint64_t value = 0;
    reg_fill(base, address, PROVENANCE_NONE);
    access_begin_at(&access, caller->warp, caller->step, base, (struct address_form){0}, 1U << caller->lane, ROLE_READ,
                    size_bytes, 1);
    while (access_next(&access))
        memcpy(&value, memory_bytes(&access, access_lane(&access, caller->lane)), size_bytes);
    return value;
}

/* The caller frees it. */
static char *peek_string(const struct caller *caller, uint64_t address)
{
    char *text = address ? malloc(MAX_STRING_BYTES) : strdup("(null)");
    for (size_t i = 0; text && address; i++)
        if (!(text[i] = (char)(i + 1 < MAX_STRING_BYTES ? peek(caller, address + i, 1) : 0)))
            break;
    return text;
}

struct printing {
    const struct caller *caller;
    FILE *out;
    uint64_t next_argument;
    int count;
};

static uint64_t take_argument(struct printing *printing, uint32_t size_bytes)
{
    uint64_t address = (printing->next_argument + size_bytes - 1) & -(uint64_t)size_bytes;
    printing->next_argument = address + size_bytes;
    printing->count++;
    return peek(printing->caller, address, size_bytes);
}

static int take_number(struct printing *printing, const char **format)
{
    long number =
        **format == '*' ? ((*format)++, (int32_t)take_argument(printing, 4)) : strtol(*format, (char **)format, 10);
    return (int)(number > MAX_FIELD_WIDTH ? MAX_FIELD_WIDTH : number < -MAX_FIELD_WIDTH ? -MAX_FIELD_WIDTH : number);
}

/* Prints one conversion through the host's printf, with a specifier rebuilt from checked parts. Returns its end. */
static const char *print_conversion(struct printing *printing, const char *format)
{
    enum { MAX_FLAGS = 5 };
    const char *flags = format;
    int flag_count = (int)strspn(format, "#0- +");
    format += flag_count;
    int width = take_number(printing, &format),
        precision = *format == '.' ? (format++, take_number(printing, &format)) : -1;
    const char *length = format;
    format += strspn(format, "hlzjt");
    bool wide = format > length && *length != 'h', is_integer = *format && strchr("diouxX", *format);
    int halves = is_integer && !wide ? (format - length > 1 ? 2 : (int)(format - length)) : 0;
    char specifier[MAX_SPECIFIER_BYTES];
    snprintf(specifier, sizeof specifier, "%%%.*s*.*%.*s%s%c", flag_count < MAX_FLAGS ? flag_count : MAX_FLAGS, flags,
             halves, "hh", is_integer && wide ? "ll" : "", *format);
    if ((is_integer && !wide) || *format == 'c') {
        fprintf(printing->out, specifier, width, precision, (int)take_argument(printing, 4));
    } else if (is_integer) {
        fprintf(printing->out, specifier, width, precision, (long long)take_argument(printing, 8));
    } else if (*format == 'p') {
        fprintf(printing->out, specifier, width, precision, (void *)(uintptr_t)take_argument(printing, 8));
    } else if (*format && strchr("eEfFgGaA", *format)) {
        union {
            uint64_t bits;
            double value;
        } number = {take_argument(printing, 8)};
        fprintf(printing->out, specifier, width, precision, number.value);
    } else if (*format == 's') {
        char *text = peek_string(printing->caller, take_argument(printing, 8));
        fprintf(printing->out, specifier, width, precision, text ? text : "");
        free(text);
    } else {
        fputc('%', printing->out);
        return *format == '%' ? format + 1 : flags;
    }
    return format + 1;
}

static void write_printf(struct printing *printing)
{
    char *format = peek_string(printing->caller, argument(printing->caller, 0));
    printing->next_argument = argument(printing->caller, 1);
    for (const char *at = format; at && *at;)
        if (*at == '%')
            at = print_conversion(printing, at + 1);
        else
            fputc(*at++, printing->out);
    free(format);
}

static void write_assertion(struct printing *printing)
{
    const struct caller *caller = printing->caller;
    const struct warp *warp = caller->warp;
    const uint32_t *block = warp->cta->index;
    uint32_t thread[3];
    launch_thread_index(warp->cluster->state, (uint32_t)(warp - warp->cta->warps) * WARP_LANES + caller->lane, thread);
    char *condition = peek_string(caller, argument(caller, 0)), *file = peek_string(caller, argument(caller, 1));
    char *function = peek_string(caller, argument(caller, 3));
    if (condition && file && function)
        fprintf(printing->out, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file,
                (unsigned)argument(caller, 2), function, block[0], block[1], block[2], thread[0], thread[1], thread[2],
                condition);
    free(condition);
    free(file);
    free(function);
}

static void print(const struct caller *caller, bool assertion)
{
    struct launch_state *state = caller->warp->cluster->state;
    char *text = NULL;
    size_t length = 0;
    struct printing printing = {.caller = caller, .out = open_memstream(&text, &length)};
    if (!printing.out)
        return;
    (assertion ? write_assertion : write_printf)(&printing);
    pthread_mutex_lock(&state->lock);
    if (fclose(printing.out) == 0 && state->device->print)
        state->device->print(state->device->context, assertion ? STANDARD_ERROR : STANDARD_OUTPUT, text, length);
    pthread_mutex_unlock(&state->lock);
    free(text);
    set_result(caller, (uint64_t)printing.count, BYTE_KNOWN);
}

static void use_heap(const struct caller *caller, bool allocates)
{
    struct launch_state *state = caller->warp->cluster->state;
    const struct device_view *device = state->device;
    pthread_mutex_lock(&state->lock);
    if (allocates)
        set_result(caller, device->heap_allocate ? device->heap_allocate(device->context, argument(caller, 0)) : 0,
                   BYTE_KNOWN);
    else if (device->heap_free)
        device->heap_free(device->context, argument(caller, 0));
    pthread_mutex_unlock(&state->lock);
}

void caller_use_bytes(const struct caller *caller, size_t first, size_t count)
{
    const struct plane *local = &caller->warp->local;
    first += (size_t)caller->lane * caller->warp->local_stride;
    for (size_t at = first; local->taint && at < first + count; at++)
        if (local->taint[at])
            taint_use(caller->warp, caller->step, caller->lane, local->causes[at], USE_OPERAND);
}

static void rehearse(const struct caller *caller)
{
    const struct insn *insn = caller->step->insn;
    for (uint32_t i = 0; i < insn->call.argument_count; i++)
        caller_use_bytes(caller, caller_address(caller, &insn->call.arguments[i]), insn->call.arguments[i].size_bytes);
    if (insn->variant == SERVICE_PRINTF)
        printf_rehearse(caller);
    set_result(caller, 0, BYTE_UNKNOWN);
}

void exec_service(struct warp *warp, const struct step *step, uint32_t mask)
{
    enum service service = step->insn->variant;
    FOR_LANES (lane, mask) {
        struct caller caller = {warp, step, lane};
        local_reserve(warp, local_end(warp, step, lane) + 1);
        if (!warp->cluster->state->executing)
            rehearse(&caller);
        else if (service == SERVICE_PRINTF || service == SERVICE_ASSERT)
            print(&caller, service == SERVICE_ASSERT);
        else
            use_heap(&caller, service == SERVICE_MALLOC);
    }
    if (service == SERVICE_ASSERT) {
        if (!iterations_object(warp->cluster))
            announce_fault(warp, &(struct event){EVENT_TRAP, .lanes = mask, .step = step}, FAULT_ASSERT, true);
        warp_abandon(warp, step, "a device assertion fails");
    }
}
