#include "checkpoint/part_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"

/* A chunk is still in the cache when its second pass comes. */
enum { CHUNK_BYTES = 256 << 10, WRITEBACK_BYTES = 8 << 20 };

bool complain_of_file(const char *action, const char *path)
{
    log_line("cannot %s %s: %m; %s", action, path,
             is_shortage(errno)
                 ? resource_remedy(errno)
                 : "check GASPI_CHECKPOINT_DIR, which all hosts must see, and its free space");
    return false;
}

static bool write_all(int fd, const unsigned char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(fd, bytes, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written == 0)
            errno = ENOSPC;
        if (written <= 0)
            return false;
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

static bool write_contents(int fd, const struct part_header *header, const unsigned char *data)
{
    unsigned char bytes[PART_HEADER_BYTES];
    format_encode(header, bytes);
    XXH3_state_t checksum;
    XXH3_64bits_reset(&checksum);
    XXH3_64bits_update(&checksum, bytes, sizeof bytes);
    if (!write_all(fd, bytes, sizeof bytes))
        return false;
    for (size_t done = 0; done < header->size;) {
        /* Chunks end at multiples of their size in the file, so that no page is written twice. */
        size_t size =
            smaller(CHUNK_BYTES - (sizeof bytes + done) % CHUNK_BYTES, header->size - done);
        XXH3_64bits_update(&checksum, data + done, size);
        if (!write_all(fd, data + done, size))
            return false;
        done += size;
        /* Only a hint: fsync reports what goes wrong. */
        if ((sizeof bytes + done) % WRITEBACK_BYTES == 0)
            (void)sync_file_range(fd, (off_t)(sizeof bytes + done - WRITEBACK_BYTES),
                                  WRITEBACK_BYTES, SYNC_FILE_RANGE_WRITE);
    }
    format_put_number(bytes, XXH3_64bits_digest(&checksum));
    if (!write_all(fd, bytes, PART_TRAILER_BYTES))
        return false;
    size_t started = (sizeof bytes + header->size) / WRITEBACK_BYTES * WRITEBACK_BYTES;
    (void)sync_file_range(fd, (off_t)started, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

int part_write(const char *path, const struct part_header *header, const void *data)
{
    /* A write beyond the limit would end the rank with SIGXFSZ. */
    if (PART_HEADER_BYTES + header->size + PART_TRAILER_BYTES >
        resource_limit(RLIMIT_FSIZE).rlim_cur) {
        log_line("cannot write %s: File too large; raise `ulimit -f`", path);
        return -1;
    }
    int fd = fd_above_stdio(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd < 0 || !write_contents(fd, header, data)) {
        complain_of_file("write", path);
        fd_close(&fd);
    }
    return fd;
}

bool part_sync(const char *path, int *fd)
{
    bool is_synced = fsync(*fd) == 0 || complain_of_file("sync", path);
    /* Loads in this job prefer the copy in memory, so cached pages would serve nobody. */
    (void)posix_fadvise(*fd, 0, 0, POSIX_FADV_DONTNEED);
    fd_close(fd);
    return is_synced;
}

/* Gives fewer bytes only at the file's end, and -1 for an error. */
static ssize_t read_up_to(int fd, unsigned char *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = read(fd, bytes + done, size - done);
        if (got == 0)
            break;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

enum part_verdict part_reject(const struct part_reader *reader, const char *cause)
{
    log_line("cannot load %s: %s; an older save is used if there is one", reader->path, cause);
    return PART_DAMAGED;
}

static enum part_verdict reject_for_errno(const struct part_reader *reader)
{
    if (is_shortage(errno)) {
        complain_of_file("read", reader->path);
        return PART_UNKNOWN;
    }
    char text[128];
    return part_reject(reader, strerror_r(errno, text, sizeof text));
}

enum part_verdict part_open(struct part_reader *reader, const char *path)
{
    /* Without O_NONBLOCK, a FIFO in the file's place would block the open. */
    *reader = (struct part_reader){
        .path = path, .fd = fd_above_stdio(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC))};
    struct stat status;
    if (reader->fd < 0 || fstat(reader->fd, &status) != 0)
        return reject_for_errno(reader);
    if (!S_ISREG(status.st_mode))
        return part_reject(reader, "it is not a plain file");
    unsigned char bytes[PART_HEADER_BYTES];
    ssize_t length = read_up_to(reader->fd, bytes, sizeof bytes);
    if (length < 0)
        return reject_for_errno(reader);
    const char *cause = format_decode(bytes, (size_t)length, &reader->header);
    if (cause)
        return part_reject(reader, cause);
    off_t data_size = status.st_size - PART_HEADER_BYTES - PART_TRAILER_BYTES;
    if (data_size < 0 || (uint64_t)data_size < reader->header.size)
        return part_reject(reader, "it is cut short");
    if ((uint64_t)data_size > reader->header.size)
        return part_reject(reader, "it is longer than its header says");
    return PART_SOUND;
}

static enum part_verdict read_exactly(struct part_reader *reader, unsigned char *bytes, size_t size)
{
    ssize_t got = read_up_to(reader->fd, bytes, size);
    if (got < 0)
        return reject_for_errno(reader);
    return (size_t)got == size ? PART_SOUND : part_reject(reader, "it is cut short");
}

enum part_verdict part_read(struct part_reader *reader, void *data)
{
    unsigned char *scratch = data ? NULL : malloc(CHUNK_BYTES);
    if (!data && !scratch)
        return reject_for_errno(reader);
    unsigned char bytes[PART_HEADER_BYTES];
    format_encode(&reader->header, bytes);
    XXH3_state_t checksum;
    XXH3_64bits_reset(&checksum);
    XXH3_64bits_update(&checksum, bytes, sizeof bytes);
    enum part_verdict verdict = PART_SOUND;
    for (size_t done = 0; done < reader->header.size && !verdict; done += CHUNK_BYTES) {
        size_t size = smaller(CHUNK_BYTES, reader->header.size - done);
        unsigned char *chunk = data ? (unsigned char *)data + done : scratch;
        if ((verdict = read_exactly(reader, chunk, size)) == PART_SOUND)
            XXH3_64bits_update(&checksum, chunk, size);
    }
    free(scratch);
    if (verdict || (verdict = read_exactly(reader, bytes, PART_TRAILER_BYTES)))
        return verdict;
    return format_get_number(bytes) == XXH3_64bits_digest(&checksum)
               ? PART_SOUND
               : part_reject(reader, "its data is damaged, as the checksum differs");
}

void part_close(struct part_reader *reader)
{
    fd_close(&reader->fd);
}

bool part_is_ours(const char *path)
{
    int fd = fd_above_stdio(open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;
    unsigned char bytes[PART_HEADER_BYTES];
    ssize_t length = -1;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        length = read_up_to(fd, bytes, sizeof bytes);
    fd_close(&fd);
    return length >= 0 && format_is_ours(bytes, (size_t)length);
}
