/* Textures and surfaces, and whatever else a rehearsal cannot see into. */
#include "engine/interp/state.h"

#include <string.h>

static bool move_surface_bytes(struct warp *warp, const struct step *step, unsigned lane, uint8_t *bytes,
                               struct reg *const out[])
{
    const struct texture_op *op = &step->insn->texture;
    for (unsigned i = 0; i < op->elements; i++) {
        if (op->action == SURFACE_LOAD)
            out[i]->value.at[lane] = 0;
        if (bytes && op->action == SURFACE_LOAD)
            memcpy(&out[i]->value.at[lane], bytes + i * op->element_bytes, op->element_bytes);
        else if (bytes)
            memcpy(bytes + i * op->element_bytes,
                   &source_of(warp, step, 1 + op->is_layered + op->axes + i)->value.at[lane], op->element_bytes);
    }
    return bytes || op->if_outside == ADDRESS_BORDER;
}

static bool execute_lane(struct warp *warp, const struct step *step, unsigned lane, const struct texture *texture,
                         struct reg *const out[])
{
    const struct texture_op *op = &step->insn->texture;
    uint32_t coordinates[TEXEL_CHANNELS] = {0}, texel[TEXEL_CHANNELS];
    for (unsigned i = 0; i < (unsigned)op->is_layered + op->axes; i++)
        coordinates[i] = (uint32_t)source_of(warp, step, 1 + i)->value.at[lane];
    if (op->action >= SURFACE_LOAD)
        return move_surface_bytes(warp, step, lane, surface_bytes(texture, op, coordinates), out);
    texture_fetch(texture, op, coordinates, texel);
    for (unsigned i = 0; i < TEXEL_CHANNELS; i++)
        out[i]->value.at[lane] = texel[i];
    return true;
}

static void execute(struct warp *warp, const struct step *step, uint32_t mask)
{
    struct launch_state *state = warp->cluster->state;
    const struct lanes *handles = &source_of(warp, step, 0)->value;
    const struct texture *texture = NULL;
    struct reg *out[TEXEL_CHANNELS];
    uint64_t handle = 0;
    for (unsigned i = 0; i < TEXEL_CHANNELS; i++)
        out[i] = reg_scratch(warp, i);
    FOR_LANES (lane, mask) {
        if (!texture || handles->at[lane] != handle) {
            pthread_mutex_lock(&state->lock);
            texture = state->device->texture(state->device->context, handle = handles->at[lane]);
            pthread_mutex_unlock(&state->lock);
        }
        if (!texture || !execute_lane(warp, step, lane, texture, out)) {
            cluster_fault(warp->cluster, step, FAULT_ILLEGAL_ADDRESS,
                          texture ? "an access lies outside its surface" : "a texture or surface object is not valid");
            return;
        }
    }
    results_commit(warp, step, out, mask);
}

void exec_opaque(struct warp *warp, const struct step *step, uint32_t mask)
{
    if (!warp->cluster->observer && step->insn->texture.axes && warp->cluster->state->device->texture) {
        execute(warp, step, mask);
        return;
    }
    if (!warp->cluster->observer)
        exec_unmodelled(warp, step, mask);
    for (unsigned i = 0; i < step->source_count; i++)
        taint_use_register(warp, step, source_of(warp, step, i), mask, USE_OPERAND);
    for (unsigned i = 0; i < step->result_count; i++)
        reg_forget(warp, step->results[i], mask);
}
