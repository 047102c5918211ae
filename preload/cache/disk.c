#include "preload/cache/disk.h"

#include "log/common/output.h"
#include "log/settings/places.h"
#include "preload/process/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".verdicts"
enum { NAME_DIGITS = 32, NAME_BYTES = NAME_DIGITS + sizeof SUFFIX, BLOCK_BYTES = 4096, STAT_BLOCK_BYTES = 512 };
/* The folder is measured about this often while as much is written as it may hold. */
enum { PRUNINGS_PER_TURNOVER = 32 };

struct frame_head {
    uint64_t size_bytes;
    struct digest checksum;
};

static char folder[PATH_MAX];
static uint64_t limit_bytes;

static bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static const char *make_folder(const char *asked)
{
    char path[PATH_MAX];
    struct stat status;
    if (!(asked ? path_format(path, "%s", asked) : cache_folder_default(path)) || !path_make_parents(path, S_IRWXU) ||
        (mkdir(path, S_IRWXU) != 0 && errno != EEXIST) || !realpath(path, folder) || stat(folder, &status) != 0)
        return strerror(errno);
    if (!S_ISDIR(status.st_mode))
        return strerror(ENOTDIR);
    return is_private(&status) ? NULL : "other users may write there";
}

static void set_up(void)
{
    const struct options *options = reporter_options(process_reporter());
    const char *trouble = options->cache_megabytes ? make_folder(options->cache_dir) : NULL;
    limit_bytes = trouble ? 0 : options->cache_megabytes << 20;
    if (trouble && options->cache_dir)
        reporter_note(process_reporter(), "verdicts are not kept in %s: %s", options->cache_dir, trouble);
}

bool disk_is_usable(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return limit_bytes != 0;
}

/* -1 unless it is a plain file that only this user can write. `path` is set in any case. */
static int open_file(struct digest name, int flags, char *path, struct stat *status)
{
    const int file = path_format(path, "%s/%016" PRIx64 "%016" PRIx64 SUFFIX, folder, name.high, name.low)
                         ? open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR)
                         : -1;
    if (file < 0 || (fstat(file, status) == 0 && S_ISREG(status->st_mode) && is_private(status)))
        return file;
    close(file);
    return -1;
}

static struct digest checksum_of(struct digest name, struct span entry)
{
    digest_add(&name, entry.at, entry.size_bytes);
    return name;
}

/* Returns whether all of it was whole. */
static bool visit_entries(struct digest name, struct span contents, void (*visit)(void *context, struct span entry),
                          void *context)
{
    struct frame_head head;
    for (size_t at = 0; at < contents.size_bytes; at += sizeof head + head.size_bytes) {
        if (!span_read(contents, at, &head, sizeof head) || !span_holds(contents, at + sizeof head, head.size_bytes))
            return false;
        const struct span entry = {contents.at + at + sizeof head, head.size_bytes};
        if (!digests_are_equal(head.checksum, checksum_of(name, entry)))
            return false;
        visit(context, entry);
    }
    return true;
}

void disk_read(struct digest name, struct arena *arena, void (*visit)(void *context, struct span entry), void *context)
{
    char path[PATH_MAX];
    struct stat status;
    const int file = open_file(name, O_RDONLY, path, &status);
    if (file < 0)
        return;
    /* Several processes may each have added a last entry. */
    const size_t size_bytes = status.st_size < 2 * DISK_FILE_BYTES ? (size_t)status.st_size : 2 * DISK_FILE_BYTES;
    jmp_buf *escape = arena->escape;
    arena->escape = NULL;
    uint8_t *bytes = arena_array(arena, size_bytes, 1);
    arena->escape = escape;
    const bool is_read = bytes && read(file, bytes, size_bytes) == (ssize_t)size_bytes;
    futimens(file, NULL);
    close(file);
    if (is_read && !visit_entries(name, (struct span){bytes, size_bytes}, visit, context))
        unlink(path);
}

struct listed_file {
    struct timespec used;
    uint64_t size_bytes;
    char name[NAME_BYTES];
};

static int newest_first(const void *left, const void *right)
{
    const struct timespec a = ((const struct listed_file *)left)->used, b = ((const struct listed_file *)right)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec) - (a.tv_sec > b.tv_sec)
                                : (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

static void prune(void)
{
    DIR *listing = opendir(folder);
    struct arena arena = {0};
    struct listed_file *files = NULL;
    size_t count = 0, capacity = 0;
    struct stat status;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strspn(entry->d_name, "0123456789abcdef") != NAME_DIGITS ||
            strcmp(entry->d_name + NAME_DIGITS, SUFFIX) != 0 ||
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (!(files = arena_grow(&arena, files, count, &capacity, sizeof *files)))
            break;
        files[count] =
            (struct listed_file){status.st_mtim, .size_bytes = (uint64_t)status.st_blocks * STAT_BLOCK_BYTES};
        memcpy(files[count++].name, entry->d_name, NAME_BYTES);
    }
    if (files)
        qsort(files, count, sizeof *files, newest_first);
    /* The last quarter is room for what is written before the next time. */
    for (uint64_t i = 0, kept_bytes = 0; files && i < count; i++)
        if ((kept_bytes += files[i].size_bytes) > limit_bytes / 4 * 3)
            unlinkat(dirfd(listing), files[i].name, 0);
    closedir(listing);
    arena_release(&arena);
}

void disk_append(struct digest name, struct span entry)
{
    const struct frame_head head = {entry.size_bytes, checksum_of(name, entry)};
    const size_t size_bytes = sizeof head + entry.size_bytes;
    char path[PATH_MAX];
    struct stat status;
    const int file = open_file(name, O_WRONLY | O_CREAT | O_APPEND, path, &status);
    if (file < 0)
        return;
    char *frame = malloc(size_bytes);
    if (frame && ((size_t)status.st_size + size_bytes <= DISK_FILE_BYTES || ftruncate(file, 0) == 0)) {
        memcpy(mempcpy(frame, &head, sizeof head), entry.at, entry.size_bytes);
        output_write(file, frame, size_bytes);
    }
    free(frame);
    close(file);
    /* The checksum serves as a lot, so that processes need share no count of what they have written. */
    if (head.checksum.low % (limit_bytes / PRUNINGS_PER_TURNOVER) < size_bytes + (status.st_size ? 0 : BLOCK_BYTES))
        prune();
}
