#include "preload/state/request.h"

static bool unpack_extra(void **extra, const struct function *function, void *out)
{
    const void *buffer = NULL;
    const size_t *size_bytes = NULL;
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size_bytes = extra[1];
        else
            return false;
    }
    if (!buffer || !size_bytes || *size_bytes < function->argument_bytes)
        return function->argument_bytes == 0;
    memcpy(out, buffer, function->argument_bytes);
    return true;
}

bool request_any_arguments(const struct request *request, const struct function *function, void *out)
{
    if (!request->parameters)
        return unpack_extra(request->extra, function, out);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        if (!request->parameters[i])
            return false;
        memcpy((uint8_t *)out + function->parameters[i].offset, request->parameters[i],
               function->parameters[i].size_bytes);
    }
    return true;
}
