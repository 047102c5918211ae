/* setmaxnreg. A block's warps share the registers that it was launched with. */
#include "engine/interp/state.h"

/* The assembler gives a kernel all the registers that its bounds allow, unless it ignores the instruction. */
static bool is_heeded(const struct launch_state *state)
{
    enum { SM_REGISTERS = 65536, REGISTER_UNIT = 8, MOST_REGISTERS = 255 };
    const struct ptx_body *body = state->code->functions.at[0].body;
    const uint32_t *bound = body->required_threads[0] ? body->required_threads : body->max_threads;
    const uint64_t threads = (uint64_t)bound[0] * (bound[1] ? bound[1] : 1) * (bound[2] ? bound[2] : 1) *
                             (body->min_blocks_per_sm ? body->min_blocks_per_sm : 1);
    const uint64_t allowed = body->max_registers ? body->max_registers
                             : threads           ? SM_REGISTERS / threads / REGISTER_UNIT * REGISTER_UNIT
                                                 : 0;
    return allowed && allowed <= MOST_REGISTERS && state->launch->registers == allowed && !state->code->debug;
}

void registers_give_back(struct warp *warp, uint32_t kept)
{
    struct cta *cta = warp->cta;
    const int32_t gained = (int32_t)(kept - warp->cluster->state->launch->registers);
    cta->free_registers += warp->gained_registers - gained;
    warp->gained_registers = gained;
    for (uint32_t w = 0; w < warp->cluster->state->block_warps; w++)
        warp_wake(&cta->warps[w], FOR_REGISTERS, 0);
}

void exec_set_registers(struct warp *warp, const struct step *step, uint32_t mask)
{
    const struct launch_state *state = warp->cluster->state;
    const int32_t wanted = (int32_t)(step->insn->number - state->launch->registers) - warp->gained_registers;
    if (!is_heeded(state))
        return;
    if (wanted > warp->cta->free_registers) {
        warp_suspend(warp, mask, FOR_REGISTERS, pc_of(warp, step), step, 0);
        return;
    }
    warp->cluster->progress++;
    registers_give_back(warp, step->insn->number);
}
