/* A stand-in for nvidia-smi, for builds and scripts that ask it which GPU there is. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "virtual/models.h"
#include "virtual/protocol.h"

enum { STATUS_INVALID_ARGUMENT = 2, VALUE_BYTES = 64 };

/* Returns its unit, which may be empty; NULL for a field that is not known. */
static const char *value_of(const struct device_model *model, const char *field, char value[VALUE_BYTES])
{
    const unsigned arch = model->architecture->number;
    if (strcmp(field, "compute_cap") == 0)
        snprintf(value, VALUE_BYTES, "%u.%u", arch / 10, arch % 10);
    else if (strcmp(field, "name") == 0 || strcmp(field, "gpu_name") == 0)
        snprintf(value, VALUE_BYTES, "%s", model->product);
    else if (strcmp(field, "index") == 0 || strcmp(field, "count") == 0)
        snprintf(value, VALUE_BYTES, "%d", *field == 'c');
    else if (strcmp(field, "memory.total") == 0 || strcmp(field, "memory.free") == 0)
        return snprintf(value, VALUE_BYTES, "%u", model->memory_mib), "MiB";
    else
        return NULL;
    return "";
}

static void put_row(const struct device_model *model, const char *fields, const char *format, bool is_header)
{
    char field[VALUE_BYTES], value[VALUE_BYTES];
    for (size_t length; *fields; fields += length + (fields[length] == ',')) {
        fields += strspn(fields, " ");
        length = strcspn(fields, ",");
        snprintf(field, sizeof field, "%.*s", (int)length, fields);
        const char *unit = value_of(model, field, value);
        fputs(is_header ? field : unit ? value : "[N/A]", stdout);
        if (unit && *unit && (is_header || !strstr(format, "nounits")))
            printf(is_header ? " [%s]" : " %s", unit);
        fputs(fields[length] ? ", " : "\n", stdout);
    }
}

static const char *option_value(char **argv, const char *name)
{
    for (; *argv; argv++)
        if (strncmp(*argv, name, strlen(name)) == 0)
            return (*argv)[strlen(name)] == '=' ? *argv + strlen(name) + 1 : argv[1];
    return NULL;
}

int main(int argc, char **argv)
{
    const char *name = getenv(VIRTUAL_MODEL_VARIABLE), *fields = option_value(argv, "--query-gpu"),
               *format = option_value(argv, "--format");
    const struct device_model *model = name && model_named(name) ? model_named(name) : model_at(0);
    if (argc == 1 || strcmp(argv[1], "-L") == 0 || strcmp(argv[1], "--list-gpus") == 0) {
        printf("GPU 0: %s (asynccheck's virtual device)\n", model->product);
        return EXIT_SUCCESS;
    }
    if (!fields || !format) {
        fputs("asynccheck: the virtual device's nvidia-smi answers only -L, and --query-gpu with --format=csv\n",
              stderr);
        return STATUS_INVALID_ARGUMENT;
    }
    if (!strstr(format, "noheader"))
        put_row(model, fields, format, true);
    put_row(model, fields, format, false);
    return EXIT_SUCCESS;
}
