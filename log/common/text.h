/* Users' text (kernel names, paths, source lines), made safe to show, and small pieces of wording. */
#ifndef LOG_COMMON_TEXT_H
#define LOG_COMMON_TEXT_H

#include <stdint.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The bytes in the UTF-8 character at `text`, or 0 if they are not one. */
size_t utf8_length(const char *text);
/* The same, but 0 also for control characters, and for those that reorder text or that XML forbids. */
size_t printable_length(const char *text);
/* Writes text on one line, with \xNN for each byte that is not printable. */
void put_visible(FILE *out, const char *text);
/* The same, within a sentence of ours. */
void put_within(FILE *out, const char *before, const char *text, const char *after);
/* As put_visible with tabs as spaces, unless `out` is NULL. Returns how many cells come before the byte at `offset`. */
int put_code(FILE *out, const char *code, size_t offset);
/* Copies as many whole characters as fit, ending with "..." if not all do. */
void copy_shortened(char *out, size_t size_bytes, const char *text);

/* A short text, returned by value. */
struct phrase {
    char text[256];
};

/* "ns::gemm" for "void ns::gemm<128>(float*, int)". */
struct phrase kernel_short_name(const char *kernel);
/* "1 launch", "2 launches". */
struct phrase counted(uint64_t count, const char *one, const char *many);
/* "(32,8,1)" */
struct phrase dimensions(const uint32_t size[3]);
/* "5.12 us" */
struct phrase duration(uint64_t nanoseconds);

/* Mixes a text, which may be NULL, or a number into a hash. Start with 0. The result is never 0. */
uint64_t hash_text(uint64_t hash, const char *text);
uint64_t hash_number(uint64_t hash, uint64_t number);

#endif
