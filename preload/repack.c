#include "preload/repack.h"

#include <string.h>

bool repack_agrees(const struct function *function, const struct kernel *kernel)
{
    const struct ptx_body *body = kernel_body(kernel);
    bool agrees = body->param_count == function->parameter_count;
    for (uint32_t i = 0; agrees && i < body->param_count; i++)
        agrees = body->params[i].variable && body->params[i].variable->size_bytes == function->parameters[i].size_bytes;
    return agrees;
}

static uint32_t ptx_offset(const struct function *function, uint32_t parameter)
{
    return kernel_body(function->kernel)->params[parameter].variable->param_offset;
}

const uint8_t *repack_arguments(const struct function *function, const void *arguments, struct arena *arena)
{
    uint8_t *packed = ARENA_NEW(arena, uint8_t, kernel_body(function->kernel)->param_bytes + 1);
    for (uint32_t i = 0; packed && i < function->parameter_count; i++)
        memcpy(packed + ptx_offset(function, i), (const uint8_t *)arguments + function->parameters[i].offset,
               function->parameters[i].size_bytes);
    return packed;
}

static uint32_t driver_offset(const struct function *function, uint32_t offset)
{
    uint32_t parameter = 0;
    while (parameter + 1 < function->parameter_count && ptx_offset(function, parameter + 1) <= offset)
        parameter++;
    return offset - ptx_offset(function, parameter) + function->parameters[parameter].offset;
}

void repack_uses(const struct function *function, struct rehearsal *rehearsal, struct arena *arena)
{
    uint8_t *use = ARENA_NEW(arena, uint8_t, function->argument_bytes + 1);
    struct pointer_use *pointers = ARENA_NEW(arena, struct pointer_use, rehearsal->pointer_count + 1);
    if (!use || !pointers || !rehearsal->argument_use) {
        rehearsal->argument_use = NULL;
        rehearsal->pointer_count = 0;
        return;
    }
    for (uint32_t i = 0; i < function->parameter_count; i++)
        memcpy(use + function->parameters[i].offset, rehearsal->argument_use + ptx_offset(function, i),
               function->parameters[i].size_bytes);
    for (size_t i = 0; i < rehearsal->pointer_count; i++) {
        pointers[i] = rehearsal->pointers[i];
        pointers[i].argument_offset = driver_offset(function, pointers[i].argument_offset);
    }
    rehearsal->argument_use = use;
    rehearsal->pointers = pointers;
}
