#include "engine/isa/texture/texture.h"

#include <math.h>
#include <string.h>

#include "engine/isa/alu/formats.h"

/* The hardware's weights have 8 bits of fraction. */
enum { WEIGHT_STEPS = 256, FARTHEST_TEXEL = 1 << 30 };

static int64_t clamp(int64_t value, int64_t most)
{
    return value < 0 ? 0 : value > most ? most : value;
}

/* -1 for the border. */
static int64_t place_on_axis(int64_t index, int64_t extent, enum address_mode mode)
{
    const int64_t period = mode == ADDRESS_MIRROR ? 2 * extent : extent, within = (index % period + period) % period;
    if (mode == ADDRESS_WRAP || mode == ADDRESS_MIRROR)
        return within < extent ? within : period - 1 - within;
    return mode == ADDRESS_CLAMP || index == within ? clamp(index, extent - 1) : -1;
}

static uint32_t read_channel(const struct texture *texture, const uint8_t *bytes)
{
    const unsigned spare = 32 - 8 * texture->channel_bytes;
    uint32_t bits = 0;
    memcpy(&bits, bytes, texture->channel_bytes);
    if (texture->kind == CHANNEL_FLOAT)
        return spare ? f32_to_bits(f16_to_float((uint16_t)bits)) : bits;
    const bool is_signed = texture->kind == CHANNEL_SIGNED;
    bits = is_signed ? (uint32_t)((int32_t)(bits << spare) >> spare) : bits;
    if (!texture->gives_normalised_values)
        return bits;
    return f32_to_bits(fmaxf(-1, (float)(int32_t)bits / (float)(UINT32_MAX >> spare >> is_signed)));
}

struct lookup {
    const struct texture *texture;
    enum address_mode modes[3];
    unsigned axes;
    uint64_t slice;
    int64_t first[3];
    float weights[3]; /* of the texel after the first */
};

/* `corner` has a bit for each axis on which the next texel is meant. */
static void read_texel(const struct lookup *lookup, unsigned corner, uint32_t texel[TEXEL_CHANNELS])
{
    const struct texture *texture = lookup->texture;
    int64_t at[3] = {0, 0, (int64_t)lookup->slice};
    for (unsigned axis = 0; axis < lookup->axes; axis++)
        at[axis] = place_on_axis(lookup->first[axis] + (corner >> axis & 1), (int64_t)texture->extents[axis],
                                 lookup->modes[axis]);
    if (at[0] < 0 || at[1] < 0 || at[2] < 0) {
        memcpy(texel, texture->border, sizeof texture->border);
        return;
    }
    const uint8_t *bytes = texture->bytes + (at[2] * texture->extents[1] + at[1]) * texture->pitch_bytes +
                           at[0] * texture->channels * texture->channel_bytes;
    for (unsigned channel = 0; channel < TEXEL_CHANNELS; channel++)
        texel[channel] =
            channel < texture->channels ? read_channel(texture, bytes + channel * texture->channel_bytes) : 0;
}

/* Turns a direction into normalised coordinates on a face, which it returns. */
static unsigned cube_face(float at[3])
{
    const float x = at[0], y = at[1], z = at[2];
    const unsigned axis = fabsf(x) > fabsf(y) && fabsf(x) > fabsf(z) ? 0 : fabsf(y) > fabsf(z) ? 1 : 2;
    const unsigned face = 2 * axis + (at[axis] < 0);
    const float across[CUBE_FACES] = {-z, z, x, x, x, -x}, down[CUBE_FACES] = {-y, -y, z, -z, -y, -y},
                major = fabsf(at[axis]);
    at[0] = (across[face] / major + 1) / 2;
    at[1] = (down[face] / major + 1) / 2;
    return face;
}

static struct lookup locate(const struct texture *texture, const struct texture_op *op, const uint32_t *coordinates,
                            bool takes_neighbours)
{
    struct lookup lookup = {texture, .axes = op->is_cube ? 2 : op->axes};
    const uint64_t faces = op->is_cube ? CUBE_FACES : 1;
    const bool is_normalised = (texture->has_normalised_coordinates || op->is_cube) && !op->has_integer_coordinates;
    float at[3] = {0};
    if (op->is_layered)
        lookup.slice = (uint64_t)clamp(*coordinates++, (int64_t)(texture->extents[2] / faces) - 1) * faces;
    for (unsigned axis = 0; axis < op->axes; axis++)
        at[axis] = f32_from_bits(coordinates[axis]);
    if (op->is_cube)
        lookup.slice += cube_face(at);
    lookup.slice = (uint64_t)clamp((int64_t)lookup.slice, (int64_t)texture->extents[2] - 1);
    for (unsigned axis = 0; axis < lookup.axes; axis++) {
        const enum address_mode mode = texture->modes[axis];
        lookup.modes[axis] = mode == ADDRESS_BORDER || (is_normalised && !op->is_cube) ? mode : ADDRESS_CLAMP;
        double x = isnan(at[axis]) ? 0 : at[axis] * (is_normalised ? (double)texture->extents[axis] : 1);
        x = takes_neighbours ? round((x - 0.5) * WEIGHT_STEPS) / WEIGHT_STEPS : x;
        x = fmax(-FARTHEST_TEXEL, fmin(x, FARTHEST_TEXEL));
        lookup.first[axis] = op->has_integer_coordinates ? (int32_t)coordinates[axis] : (int64_t)floor(x);
        lookup.weights[axis] = (float)(x - floor(x));
    }
    return lookup;
}

void texture_fetch(const struct texture *texture, const struct texture_op *op, const uint32_t *coordinates,
                   uint32_t results[TEXEL_CHANNELS])
{
    static const uint8_t gathered_corners[TEXEL_CHANNELS] = {2, 3, 1, 0};
    const bool gathers = op->action == TEXTURE_GATHER,
               interpolates = texture->interpolates && !op->has_integer_coordinates;
    const struct lookup lookup = locate(texture, op, coordinates, gathers || interpolates);
    uint32_t texel[TEXEL_CHANNELS];
    double sums[TEXEL_CHANNELS] = {0};
    for (unsigned i = 0; gathers && i < TEXEL_CHANNELS; i++) {
        read_texel(&lookup, gathered_corners[i], texel);
        results[i] = texel[op->channel];
    }
    if (!gathers && !interpolates)
        read_texel(&lookup, 0, results);
    if (gathers || !interpolates)
        return;
    for (unsigned corner = 0; corner < 1U << lookup.axes; corner++) {
        double weight = 1;
        for (unsigned axis = 0; axis < lookup.axes; axis++)
            weight *= corner >> axis & 1 ? lookup.weights[axis] : 1 - lookup.weights[axis];
        read_texel(&lookup, corner, texel);
        for (unsigned channel = 0; weight > 0 && channel < TEXEL_CHANNELS; channel++)
            sums[channel] += weight * f32_from_bits(texel[channel]);
    }
    for (unsigned channel = 0; channel < TEXEL_CHANNELS; channel++)
        results[channel] = f32_to_bits((float)sums[channel]);
}

uint8_t *surface_bytes(const struct texture *surface, const struct texture_op *op, const uint32_t *coordinates)
{
    const int64_t size_bytes = op->element_bytes * op->elements;
    const int64_t most[3] = {(int64_t)surface->extents[0] * surface->channels * surface->channel_bytes - size_bytes,
                             (int64_t)surface->extents[1] - 1, (int64_t)surface->extents[2] - 1};
    int64_t at[3] = {0, 0, op->is_layered ? *coordinates++ : 0};
    for (unsigned axis = 0; axis < op->axes; axis++)
        at[axis] = (int32_t)coordinates[axis];
    for (unsigned axis = 0; axis < 3; axis++) {
        if (most[axis] < 0 || (at[axis] != clamp(at[axis], most[axis]) && op->if_outside != ADDRESS_CLAMP))
            return NULL;
        at[axis] = clamp(at[axis], most[axis]);
    }
    return surface->bytes + (at[2] * surface->extents[1] + at[1]) * surface->pitch_bytes + at[0];
}
