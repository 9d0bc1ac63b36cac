/* The reader of a checkpoint's files. It accepts only the very bytes that the writer makes of what
 * it has read. A second pass mends the input's checksums, to reach what lies behind them. */
#include <sys/mman.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "checkpoint/part_file.h"
#include "tests/fuzz/fuzz.h"

static void check_accepted(const struct part_header *header, const uint8_t *data,
                           const uint8_t *bytes, size_t size)
{
    has_accepted = true;
    uint8_t encoded[PART_HEADER_BYTES];
    format_encode(header, encoded);
    REQUIRE(size == sizeof encoded + header->size + PART_TRAILER_BYTES);
    REQUIRE(memcmp(bytes, encoded, sizeof encoded) == 0);
    REQUIRE(memcmp(bytes + sizeof encoded, data, header->size) == 0);
    size_t end = size - PART_TRAILER_BYTES;
    REQUIRE(format_get_number(bytes + end) == XXH3_64bits(bytes, end));
    REQUIRE(checkpoint_name_is_valid(header->name) && format_is_ours(bytes, size));
    REQUIRE(header->member < header->label.members && header->label.members <= MEMBERS_MAX);
}

static enum part_verdict read_file(const char *path, const uint8_t *bytes, size_t size,
                                   bool takes_data)
{
    struct part_reader reader;
    enum part_verdict verdict = part_open(&reader, path);
    if (verdict == PART_SOUND) {
        REQUIRE(reader.header.size < size);
        uint8_t *data = takes_data ? malloc(larger(reader.header.size, 1)) : NULL;
        if ((verdict = part_read(&reader, data)) == PART_SOUND && data)
            check_accepted(&reader.header, data, bytes, size);
        free(data);
    }
    part_close(&reader);
    return verdict;
}

static void try(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("part", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && write(fd, bytes, size) == (ssize_t)size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    enum part_verdict verdict = read_file(path, bytes, size, true);
    REQUIRE(verdict != PART_UNKNOWN && read_file(path, bytes, size, false) == verdict);
    close(fd);
}

static void mend_checksum(uint8_t *bytes, size_t end)
{
    format_put_number(bytes + end - sizeof(uint64_t), XXH3_64bits(bytes, end - sizeof(uint64_t)));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try(bytes, size);
    if (size < PART_HEADER_BYTES + PART_TRAILER_BYTES)
        return 0;
    uint8_t *mended = copy_of(bytes, size);
    mend_checksum(mended, PART_HEADER_BYTES);
    mend_checksum(mended, size);
    try(mended, size);
    free(mended);
    return 0;
}
