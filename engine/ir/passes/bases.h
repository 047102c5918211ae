/* What an address is an offset from, as far as the code alone shows it. */
#ifndef ENGINE_IR_PASSES_BASES_H
#define ENGINE_IR_PASSES_BASES_H

#include "engine/ir/code.h"

/* All zero if it is not known. */
struct base {
    const struct ptx_variable *variable;
    bool in_frame;
    uint64_t frame_offset; /* that is added to a local variable, before any index */
};

/* The OP_FRAME that `operand` is a copy of, in any state space; or NULL. */
const struct insn *base_frame(const struct code *code, uint32_t operand);
/* Of a load or a store. */
struct base base_of(const struct code *code, const struct insn *insn);

#endif
