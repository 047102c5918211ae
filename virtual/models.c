/*
 * The models' figures; docs/virtual-device.md gives their sources. Memory is what CUDA reports, which is less than the
 * card's nominal size. The sizes of GPCs differ from chip to chip: they are those of one measured card,
 * or for Blackwell an even split.
 */
#include "virtual/models.h"

#include <ctype.h>

#include "base/arena.h"

enum { KIB = 1024 };

static const struct architecture sm_75 = {75, 1024, 16, 64 * KIB, 0, 32};
static const struct architecture sm_80 = {80, 2048, 32, 164 * KIB, KIB, 2};
static const struct architecture sm_86 = {86, 1536, 16, 100 * KIB, KIB, 64};
static const struct architecture sm_89 = {89, 1536, 24, 100 * KIB, KIB, 64};
static const struct architecture sm_90 = {90, 2048, 32, 228 * KIB, KIB, 2};
static const struct architecture sm_100 = {100, 2048, 32, 228 * KIB, KIB, 2};
static const struct architecture sm_103 = {103, 2048, 32, 228 * KIB, KIB, 64};
static const struct architecture sm_120 = {120, 1536, 24, 100 * KIB, KIB, 64};

/* clang-format off */
static const struct device_model models[] = {
    /* name     product                    arch    SMs  MiB     L2  bus   clock memory ECC GPCs */
    {"h100",    "NVIDIA H100 80GB HBM3",   &sm_90, 132, 81079,  50, 5120, 1980, 2619,  1, {8, 16, 16, 16, 16, 16, 18, 18}},
    {"h200",    "NVIDIA H200",             &sm_90, 132, 143155, 60, 6016, 1980, 3201,  1, {8, 16, 16, 16, 16, 16, 18, 18}},
    {"rtx4090", "NVIDIA GeForce RTX 4090", &sm_89, 128, 24081,  72, 384,  2520, 10501, 0, {0}},
    {"l4",      "NVIDIA L4",               &sm_89, 58,  22518,  48, 192,  2040, 6251,  1, {0}},
    {"a10",     "NVIDIA A10",              &sm_86, 72,  22516,  6,  384,  1695, 6251,  1, {0}},
    {"a100",    "NVIDIA A100-SXM4-80GB",   &sm_80, 108, 81051,  40, 5120, 1410, 1593,  1, {0}},
    {"t4",      "Tesla T4",                &sm_75, 40,  15102,  4,  256,  1590, 5001,  1, {0}},
    {"b200",    "NVIDIA B200",             &sm_100, 148, 182632, 126, 7680, 1965, 3996, 1, {16, 18, 18, 18, 18, 20, 20, 20}},
    {"b300",    "NVIDIA B300 SXM6 AC",     &sm_103, 148, 274113, 126, 7680, 2032, 3996, 1, {16, 18, 18, 18, 18, 20, 20, 20}},
    {"rtx5090", "NVIDIA GeForce RTX 5090", &sm_120, 170, 32109, 96, 512, 2407, 14001, 0, {14, 14, 14, 16, 16, 16, 16, 16, 16, 16, 16}},
};
/* clang-format on */

const struct device_model *model_at(size_t index)
{
    return index < COUNT_OF(models) ? &models[index] : NULL;
}

static bool spells(const char *typed, const char *name)
{
    for (; *typed; typed++) {
        unsigned char letter = (unsigned char)*typed;
        if (!isspace(letter) && letter != '-' && tolower(letter) != *name++)
            return false;
    }
    return !*name;
}

const struct device_model *model_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (spells(name, models[i].name))
            return &models[i];
    return NULL;
}
