/* What atom, red and the asynchronous reductions store in place of the old value. */
#include "engine/isa/alu/floats.h"

static uint64_t narrowed(const struct atomic_op *op, uint64_t value)
{
    return low_bits(value, 8 * op->size_bytes);
}

static bool is_less(const struct atomic_op *op, uint64_t a, uint64_t b)
{
    bool is_signed = op->type == PTX_S32 || op->type == PTX_S64;
    return order_key(a, 8 * op->size_bytes, is_signed) < order_key(b, 8 * op->size_bytes, is_signed);
}

static uint64_t map_elements(const struct atomic_op *op, uint64_t a, uint64_t b, uint32_t flags,
                             double (*function)(double, double))
{
    uint64_t result = 0;
    for (unsigned shift = 0; shift < 8U * op->size_bytes; shift += float_types[op->type].element_bits) {
        double value = function(float_read(op->type, a >> shift, flags), float_read(op->type, b >> shift, flags));
        result |= float_write(op->type, value, ROUND_NEAREST, flags) << shift;
    }
    return result;
}

/* A double has over twice the precision of the narrower formats, so rounding its sum again is exact. */
static double add(double x, double y)
{
    return x + y;
}

/* Global memory has adders of its own. They flush subnormal .f32 values, and pass an .f64 NaN on as it is. */
static uint64_t float_sum(const struct atomic_op *op, uint64_t old, uint64_t operand, bool in_global)
{
    if (op->type != PTX_F64)
        return map_elements(op, old, operand, op->type == PTX_F32 && in_global && !op->keeps_subnormals ? M_FTZ : 0,
                            add);
    double x = f64_from_bits(old), y = f64_from_bits(operand);
    if (in_global && isunordered(x, y))
        return isnan(y) ? operand : old;
    return f64_result(x + y, old, operand, operand);
}

#define COMBINE(name, expression)                                                                                     \
    static uint64_t name(const struct atomic_op *op, uint64_t old, uint64_t operand, uint64_t second, bool in_global) \
    {                                                                                                                 \
        (void)old, (void)second, (void)in_global;                                                                     \
        return narrowed(op, expression);                                                                              \
    }

COMBINE(add_integers, old + operand)
COMBINE(min_integers, is_less(op, old, operand) ? old : operand)
COMBINE(max_integers, is_less(op, old, operand) ? operand : old)
COMBINE(and_bits, (old & operand))
COMBINE(or_bits, old | operand)
COMBINE(xor_bits, old ^ operand)
COMBINE(exchange, operand)
COMBINE(compare_and_swap, narrowed(op, old ^ operand) ? old : second)
COMBINE(increment, is_less(op, old, operand) ? old + 1 : 0)
COMBINE(decrement, !narrowed(op, old) || is_less(op, operand, old) ? operand : old - 1)
COMBINE(add_floats, float_sum(op, old, operand, in_global))
COMBINE(min_floats, map_elements(op, old, operand, 0, float_min))
COMBINE(max_floats, map_elements(op, old, operand, 0, float_max))

static const struct {
    const char *modifier;
    atomic_function *on_integers, *on_floats;
} operations[] = {
    {"add", add_integers, add_floats},
    {"min", min_integers, min_floats},
    {"max", max_integers, max_floats},
    {"cas", compare_and_swap, NULL},
    {"exch", exchange, NULL},
    {"and", and_bits, NULL},
    {"or", or_bits, NULL},
    {"xor", xor_bits, NULL},
    {"inc", increment, NULL},
    {"dec", decrement, NULL},
};

bool atomic_decode(const struct ptx_mnemonic *mnemonic, enum ptx_type type, struct atomic_op *op)
{
    unsigned bits = ptx_type_bits(type);
    bool is_float = ptx_type_is_float(type);
    if ((bits != 16 && bits != 32 && bits != 64) ||
        (is_float && (type == PTX_TF32 || float_types[type].element_bits < 16)))
        return false;
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (!ptx_has(mnemonic, operations[i].modifier))
            continue;
        atomic_function *combine = is_float ? operations[i].on_floats : operations[i].on_integers;
        *op = (struct atomic_op){.combine = combine,
                                 .size_bytes = bits / 8,
                                 .operand_count = combine == compare_and_swap ? 2 : 1,
                                 .type = type,
                                 .replaces = combine == exchange,
                                 .keeps_subnormals = ptx_has(mnemonic, "bulk")};
        return combine != NULL;
    }
    return false;
}
