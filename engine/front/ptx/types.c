/* PTX's types, and small questions about the syntax tree. */
#include <string.h>

#include "base/arena.h"
#include "engine/front/ptx/ptx.h"

static const struct {
    const char *name;
    unsigned bits;
} types[] = {
    /* clang-format off */
    [PTX_NO_TYPE] = {"", 0}, [PTX_PRED] = {"pred", 1},
    [PTX_B1] = {"b1", 1}, [PTX_B8] = {"b8", 8}, [PTX_B16] = {"b16", 16}, [PTX_B32] = {"b32", 32},
    [PTX_B64] = {"b64", 64}, [PTX_B128] = {"b128", 128},
    [PTX_U4] = {"u4", 4}, [PTX_U8] = {"u8", 8}, [PTX_U16] = {"u16", 16}, [PTX_U32] = {"u32", 32},
    [PTX_U64] = {"u64", 64}, [PTX_U16X2] = {"u16x2", 32},
    [PTX_S4] = {"s4", 4}, [PTX_S8] = {"s8", 8}, [PTX_S16] = {"s16", 16}, [PTX_S32] = {"s32", 32},
    [PTX_S64] = {"s64", 64}, [PTX_S16X2] = {"s16x2", 32},
    [PTX_F16] = {"f16", 16}, [PTX_F16X2] = {"f16x2", 32}, [PTX_BF16] = {"bf16", 16}, [PTX_BF16X2] = {"bf16x2", 32},
    [PTX_TF32] = {"tf32", 32}, [PTX_F32] = {"f32", 32}, [PTX_F64] = {"f64", 64},
    [PTX_E4M3] = {"e4m3", 8}, [PTX_E5M2] = {"e5m2", 8}, [PTX_E4M3X2] = {"e4m3x2", 16}, [PTX_E5M2X2] = {"e5m2x2", 16},
    [PTX_F32X2] = {"f32x2", 64}, [PTX_E2M1] = {"e2m1", 4}, [PTX_E2M3] = {"e2m3", 8}, [PTX_E3M2] = {"e3m2", 8},
    [PTX_E2M1X2] = {"e2m1x2", 8}, [PTX_E2M3X2] = {"e2m3x2", 16}, [PTX_E3M2X2] = {"e3m2x2", 16},
    [PTX_UE8M0] = {"ue8m0", 8}, [PTX_UE8M0X2] = {"ue8m0x2", 16}, [PTX_UE4M3] = {"ue4m3", 8},
    [PTX_PADDED_E2M1] = {"", 8}, [PTX_OTHER_TYPE] = {"", 64},
    /* clang-format on */
};

static const char *const other_types[] = {
    "texref", "samplerref", "surfref", "e2m1x4", "e2m3x4", "e3m2x4", "e4m3x4", "e5m2x4", "u2", "s2",
};

static bool spells(const char *word, const char *name, size_t length)
{
    return word[0] == name[0] && !strncmp(word, name, length) && !word[length];
}

enum ptx_type ptx_type_named(const char *name, size_t length)
{
    if (!length)
        return PTX_NO_TYPE;
    for (enum ptx_type type = PTX_PRED; type < PTX_OTHER_TYPE; type++)
        if (spells(types[type].name, name, length))
            return type;
    for (size_t i = 0; i < COUNT_OF(other_types); i++)
        if (spells(other_types[i], name, length))
            return PTX_OTHER_TYPE;
    return PTX_NO_TYPE;
}

unsigned ptx_type_bits(enum ptx_type type)
{
    return types[type].bits;
}

bool ptx_type_is_signed(enum ptx_type type)
{
    return type >= PTX_S4 && type <= PTX_S16X2;
}

bool ptx_type_is_float(enum ptx_type type)
{
    return type >= PTX_F16 && type < PTX_OTHER_TYPE;
}

bool ptx_has(const struct ptx_mnemonic *mnemonic, const char *modifier)
{
    for (uint32_t i = 0; i < mnemonic->modifier_count; i++)
        if (*mnemonic->modifiers[i] == *modifier && !strcmp(mnemonic->modifiers[i], modifier))
            return true;
    return false;
}
