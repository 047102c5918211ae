/* Where an instruction comes from: the user's lines, or the library code that was inlined into them. */
#ifndef ENGINE_IR_SOURCE_H
#define ENGINE_IR_SOURCE_H

#include "engine/ir/code.h"

/* The innermost frame outside library headers, or NULL. */
const struct ptx_location *source_user_frame(const struct insn *insn);
/* A hash of the user's lines that lead to it, the same for each unrolled copy. 0 without line information. */
uint64_t source_place(const struct insn *insn);
/* "gemm.cu:41", "PTX line 207", or nothing for NULL. */
struct reason source_describe(const struct insn *insn);
/* The mangled name of the innermost inlined function whose name contains `part`, or NULL. */
const char *source_inside(const struct insn *insn, const char *part);
/* What the user called to get this instruction, such as "cg::memcpy_async"; else its opcode. */
const char *source_api_name(const struct insn *insn);
/* Whether it is CUTLASS's or a Python compiler's, or has no line, so that the kernel's author cannot change it. */
bool source_is_generated(const struct insn *insn);

#endif
