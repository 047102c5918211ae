#include "base/digest.h"

#include <string.h>
#include <xxhash.h>

void digest_add(struct digest *digest, const void *bytes, size_t size_bytes)
{
    const XXH128_hash_t chain[] = {{digest->low, digest->high}, XXH3_128bits(bytes, size_bytes)};
    const XXH128_hash_t next = XXH3_128bits(chain, sizeof chain);
    *digest = (struct digest){next.low64, next.high64};
}

void digest_add_text(struct digest *digest, const char *text)
{
    digest_add(digest, text, text ? strlen(text) + 1 : 0);
}
