/* The calls that change a kernel: setting its attributes, and linking its PTX at run time. */
#include "preload/hooks/hooks.h"
#include "preload/process/loader.h"
#include "preload/state/functions.h"

/* Changes that the driver may already show, though they are not counted yet. Meanwhile no value is known to be old. */
static _Atomic unsigned changes_under_way;

CUresult attributes_function_changed(CUresult result, CUfunction function)
{
    const char *symbol;
    if (result == CUDA_SUCCESS)
        functions_note_attribute_change(function && driver()->cuFuncGetName(&symbol, function) == CUDA_SUCCESS ? symbol
                                                                                                               : NULL);
    return result;
}

CUresult attributes_kernel_changed(CUresult result, CUkernel kernel)
{
    const char *symbol;
    if (result == CUDA_SUCCESS)
        functions_note_attribute_change(kernel && driver()->cuKernelGetName(&symbol, kernel) == CUDA_SUCCESS ? symbol
                                                                                                             : NULL);
    return result;
}

/* Libraries set the same value before every launch, which must not slow that launch. */
CUresult attributes_set_function(__typeof__(cuFuncSetAttribute) *real, CUfunction function,
                                 CUfunction_attribute attribute, int value)
{
    int old;
    if (driver()->cuFuncGetAttribute(&old, attribute, function) == CUDA_SUCCESS && old == value && !changes_under_way)
        return real(function, attribute, value);
    changes_under_way++;
    CUresult result = attributes_function_changed(real(function, attribute, value), function);
    changes_under_way--;
    return result;
}

CUresult attributes_set_kernel(__typeof__(cuKernelSetAttribute) *real, CUkernel kernel, CUdevice device,
                               CUfunction_attribute attribute, int value)
{
    int old;
    if (driver()->cuKernelGetAttribute(&old, attribute, kernel, device) == CUDA_SUCCESS && old == value &&
        !changes_under_way)
        return real(attribute, value, kernel, device);
    changes_under_way++;
    CUresult result = attributes_kernel_changed(real(attribute, value, kernel, device), kernel);
    changes_under_way--;
    return result;
}

enum { MAX_OPTIONS = 64 };

/* The program's options with line information added, which makes the linked cubin keep its PTX. */
struct extended {
    struct link_input input;
    CUjit_option options[MAX_OPTIONS + 1];
    void *values[MAX_OPTIONS + 1];
};

static bool wants_line_information(const struct link_input *input)
{
    if (input->type != CU_JIT_INPUT_PTX || input->count > MAX_OPTIONS ||
        (input->count && (!input->options || !input->values)))
        return false;
    for (unsigned i = 0; i < input->count; i++)
        if (input->options[i] == CU_JIT_GENERATE_LINE_INFO || input->options[i] == CU_JIT_GENERATE_DEBUG_INFO)
            return false;
    return !loader_is_vendor(input->caller);
}

/* The input to give the driver. */
static const struct link_input *extend(const struct link_input *input, struct extended *extended)
{
    if (!wants_line_information(input))
        return input;
    for (unsigned i = 0; i < input->count; i++) {
        extended->options[i] = input->options[i];
        extended->values[i] = input->values[i];
    }
    extended->options[input->count] = CU_JIT_GENERATE_LINE_INFO;
    extended->values[input->count] = (void *)1;
    extended->input =
        (struct link_input){.count = input->count + 1, .options = extended->options, .values = extended->values};
    return &extended->input;
}

/* Some options are outputs, which the driver has written to our copy of the values. */
static CUresult hand_back(CUresult result, const struct link_input *input, const struct link_input *given)
{
    for (unsigned i = 0; given != input && i < input->count; i++)
        if (input->values[i] != given->values[i])
            input->values[i] = given->values[i];
    return result;
}

CUresult linking_add_data(__typeof__(cuLinkAddData_v2) *real, const struct link_input *input, void *data,
                          size_t size_bytes, const char *name)
{
    struct extended extended;
    const struct link_input *given = extend(input, &extended);
    return hand_back(
        real(input->state, input->type, data, size_bytes, name, given->count, given->options, given->values), input,
        given);
}

CUresult linking_add_file(__typeof__(cuLinkAddFile_v2) *real, const struct link_input *input, const char *path)
{
    struct extended extended;
    const struct link_input *given = extend(input, &extended);
    return hand_back(real(input->state, input->type, path, given->count, given->options, given->values), input, given);
}
