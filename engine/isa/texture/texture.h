/* Textures and surfaces, by the "Texture Fetching" appendix of the CUDA programming guide. There are no mipmaps. */
#ifndef ENGINE_ISA_TEXTURE_TEXTURE_H
#define ENGINE_ISA_TEXTURE_TEXTURE_H

#include <stdbool.h>
#include <stdint.h>

enum { TEXEL_CHANNELS = 4, CUBE_FACES = 6 };
enum channel_kind { CHANNEL_UNSIGNED, CHANNEL_SIGNED, CHANNEL_FLOAT };
enum address_mode { ADDRESS_WRAP, ADDRESS_CLAMP, ADDRESS_MIRROR, ADDRESS_BORDER };

/* A texture or surface object. Layers and faces are slices, like those of a volume. */
struct texture {
    uint8_t *bytes;
    uint64_t extents[3], pitch_bytes; /* each at least 1 */
    enum channel_kind kind;
    unsigned channels, channel_bytes;
    enum address_mode modes[3];
    bool interpolates, has_normalised_coordinates, gives_normalised_values;
    uint32_t border[TEXEL_CHANNELS];
};

enum texture_action { TEXTURE_FETCH, TEXTURE_GATHER, SURFACE_LOAD, SURFACE_STORE };

/* tex, tld4, suld.b or sust.b. Its coordinates are a layer if it has one, and then one for each axis. */
struct texture_op {
    uint8_t action, axes;
    bool is_layered, is_cube, has_integer_coordinates;
    uint8_t channel;                 /* that is gathered */
    uint8_t element_bytes, elements; /* of a surface */
    uint8_t if_outside;              /* ADDRESS_CLAMP, ADDRESS_BORDER for zero, or else it traps */
};

/* Coordinates and results are the bits of their registers. */
void texture_fetch(const struct texture *texture, const struct texture_op *op, const uint32_t *coordinates,
                   uint32_t results[TEXEL_CHANNELS]);
/* NULL if the access lies outside, and is not clamped. */
uint8_t *surface_bytes(const struct texture *surface, const struct texture_op *op, const uint32_t *coordinates);

#endif
