/* Runs a program on the engine, through engine.h alone. */
#include "tests/oracle/subject.h"

#include <stdlib.h>
#include <string.h>

#include "base/written.h"
#include "tests/oracle/reference/reference.h"

enum { DEVICE_ARCH = 90, SM_COUNT = 132, ALLOCATION_ALIGN = 256 };

static size_t size_of(const struct subject *subject, size_t index)
{
    const struct program *program = subject->program;
    return index < program->objects.count ? program->objects.at[index].size_bytes : sizeof PRINT_FORMAT;
}

static bool find(void *context, uint64_t address, struct allocation *found)
{
    const struct subject *subject = context;
    for (size_t i = 0; i <= subject->program->objects.count; i++) {
        const uint64_t base = (uintptr_t)subject->memory[i];
        if (base && address - base < size_of(subject, i)) {
            *found =
                (struct allocation){.base = base, .size_bytes = size_of(subject, i), .written = subject->written[i]};
            return true;
        }
    }
    return false;
}

static bool read_bytes(void *context, uint64_t address, void *out, size_t size_bytes)
{
    (void)context;
    memcpy(out, (const void *)(uintptr_t)address, size_bytes);
    return true;
}

static bool find_variable(void *context, const struct ptx_variable *variable, uint64_t *address)
{
    const struct subject *subject = context;
    const bool is_object = variable->name[0] == 'o';
    *address =
        (uintptr_t)subject->memory[is_object ? strtoul(variable->name + 1, NULL, 10) : subject->program->objects.count];
    return true;
}

static void print(void *context, int stream, const char *text, size_t length)
{
    struct subject *subject = context;
    uint32_t value = 0;
    (void)stream;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n')
            subject->printed += digest_of_printed(value);
        value = text[i] == '\n' ? 0 : value * 10 + (uint32_t)(text[i] - '0');
    }
}

static struct device_view view_of(struct subject *subject)
{
    return (struct device_view){
        .context = subject, .find = find, .read = read_bytes, .variable = find_variable, .print = print};
}

/* With a gap on each side, so that a small overrun lies in no allocation. */
static uint8_t *allocate(struct arena *arena, const void *initial, size_t size_bytes)
{
    uint8_t *start = arena_array(arena, size_bytes + 3 * ALLOCATION_ALIGN, 1);
    start += 2 * ALLOCATION_ALIGN - (uintptr_t)start % ALLOCATION_ALIGN;
    return memcpy(start, initial, size_bytes);
}

static struct written_bytes *written_by_host(const struct object *object)
{
    struct written_bytes *written = written_create(object->size_bytes);
    if (!written)
        abort();
    written_mark(written, 0, object->unwritten_first, true);
    written_mark(written, object->unwritten_end, object->size_bytes, true);
    return written;
}

static void prepare_launch(struct subject *subject, struct arena *arena)
{
    const struct program *program = subject->program;
    const size_t count = program->objects.count;
    uint64_t *arguments = ARENA_NEW(arena, uint64_t, count + 1);
    subject->launch = (struct launch){.grid = {program->grid[0], program->grid[1], 1},
                                      .block = {program->block[0], program->block[1], 1},
                                      .cluster = {1, 1, 1},
                                      .arguments = (const uint8_t *)arguments,
                                      .sm_count = SM_COUNT,
                                      .resident_blocks = SM_COUNT};
    subject->memory = ARENA_NEW(arena, uint8_t *, count + 1);
    subject->written = ARENA_NEW(arena, struct written_bytes *, count + 1);
    subject->memory[count] = allocate(arena, PRINT_FORMAT, sizeof PRINT_FORMAT);
    for (size_t i = 0; i < count; i++) {
        const struct object *object = &program->objects.at[i];
        if (object->dynamic)
            subject->launch.dynamic_shared_bytes = object->size_bytes;
        if (object->space != SPACE_GLOBAL)
            continue;
        const void *initial = object->holds_pointer ? (const void *)&subject->memory[object->pointee] : object->initial;
        subject->memory[i] = allocate(arena, initial, object->size_bytes);
        if (object->unwritten_end)
            subject->written[i] = written_by_host(object);
        if (!object->is_variable)
            *arguments++ = (uintptr_t)subject->memory[i];
    }
}

bool subject_open(struct subject *subject, const struct program *program, struct arena *arena, struct reason *why)
{
    size_t length = 0;
    *subject = (struct subject){.program = program, .blocks = REHEARSE_ALL};
    FILE *file = open_memstream(&subject->ptx, &length);
    if (!file)
        return reason_set(why, "out of memory");
    program_print_ptx(program, file);
    fclose(file);
    prepare_launch(subject, arena);
    subject->module = ptx_open(subject->ptx, length, why);
    subject->kernel = subject->module ? kernel_open(subject->module, "k", DEVICE_ARCH, why) : NULL;
    return subject->kernel != NULL;
}

void subject_close(struct subject *subject)
{
    if (subject->kernel)
        kernel_close(subject->kernel);
    if (subject->module)
        ptx_close(subject->module);
    for (size_t i = 0; subject->written && i < subject->program->objects.count; i++)
        written_release(subject->written[i]);
    free(subject->ptx);
}

struct rehearsal subject_rehearse(struct subject *subject, uint32_t schedule_seed, uint32_t disabled_rules,
                                  struct arena *arena)
{
    const struct device_view device = view_of(subject);
    const struct rehearsal_options options = {.blocks = subject->blocks,
                                              .budget_steps = DEFAULT_BUDGET_STEPS,
                                              .jobs = 1,
                                              .disabled_rules = disabled_rules,
                                              .schedule_seed = schedule_seed};
    return kernel_rehearse(subject->kernel, &subject->launch, &device, &options, arena);
}

bool subject_execute(struct subject *subject, uint64_t *outputs, struct reason *why)
{
    const struct device_view device = view_of(subject);
    if (kernel_execute(subject->kernel, &subject->launch, &device, 1, why) != FAULT_NONE)
        return false;
    *outputs = subject->printed;
    for (size_t i = 0; i < subject->program->objects.count; i++)
        if (subject->memory[i] && !subject->program->objects.at[i].scratch)
            *outputs += digest_of_object(i, subject->memory[i], size_of(subject, i));
    return true;
}
