#include "checkpoint/format.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/common.h"

enum { FORMAT_VERSION = 1 };

enum header_offset {
    AT_FORMAT = 8,
    AT_SERIAL = 16,
    AT_ID = 24,
    AT_VERSION = 32,
    AT_MEMBERS = 40,
    AT_MEMBER = 48,
    AT_SIZE = 56,
    AT_NAME = 64,
    AT_CHECKSUM = 128,
};

static const unsigned char magic[AT_FORMAT] = {'F', 'A', 'R', 'S', 'C', 'K', 'P', 'T'};

bool checkpoint_name_is_valid(const char *name)
{
    size_t length = strnlen(name, NAME_ROOM);
    return length > 0 && length < NAME_ROOM &&
           strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-") ==
               length;
}

void format_put_number(unsigned char *bytes, uint64_t number)
{
    for (unsigned i = 0; i < sizeof number; i++)
        bytes[i] = (unsigned char)(number >> 8 * i);
}

uint64_t format_get_number(const unsigned char *bytes)
{
    uint64_t number = 0;
    for (unsigned i = 0; i < sizeof number; i++)
        number |= (uint64_t)bytes[i] << 8 * i;
    return number;
}

static void put_signature(unsigned char bytes[AT_SERIAL])
{
    memcpy(bytes, magic, sizeof magic);
    format_put_number(bytes + AT_FORMAT, FORMAT_VERSION);
}

void format_encode(const struct part_header *header, unsigned char bytes[PART_HEADER_BYTES])
{
    memset(bytes, 0, PART_HEADER_BYTES);
    put_signature(bytes);
    format_put_number(bytes + AT_SERIAL, header->label.serial);
    format_put_number(bytes + AT_ID, header->label.id);
    format_put_number(bytes + AT_VERSION, header->label.version);
    format_put_number(bytes + AT_MEMBERS, header->label.members);
    format_put_number(bytes + AT_MEMBER, header->member);
    format_put_number(bytes + AT_SIZE, header->size);
    memcpy(bytes + AT_NAME, header->name, strnlen(header->name, NAME_ROOM - 1));
    format_put_number(bytes + AT_CHECKSUM, XXH3_64bits(bytes, AT_CHECKSUM));
}

/* The checksum covers the signature, so it tells damage there from another format. */
static bool has_damaged_signature(const unsigned char *bytes, size_t length)
{
    if (length < PART_HEADER_BYTES)
        return false;
    unsigned char mended[AT_CHECKSUM];
    memcpy(mended, bytes, sizeof mended);
    put_signature(mended);
    return memcmp(mended, bytes, AT_SERIAL) != 0 &&
           XXH3_64bits(mended, sizeof mended) == format_get_number(bytes + AT_CHECKSUM);
}

const char *format_decode(const unsigned char *bytes, size_t length, struct part_header *header)
{
    if (has_damaged_signature(bytes, length))
        return "its header is damaged";
    if (memcmp(bytes, magic, smaller(length, sizeof magic)) != 0)
        return "it is not a checkpoint of Farside's";
    if (length >= AT_SERIAL && format_get_number(bytes + AT_FORMAT) > FORMAT_VERSION)
        return "it has a newer format than this release of Farside reads";
    if (length < PART_HEADER_BYTES)
        return "it is cut short";
    *header = (struct part_header){.label = {.serial = format_get_number(bytes + AT_SERIAL),
                                             .id = format_get_number(bytes + AT_ID),
                                             .version = format_get_number(bytes + AT_VERSION),
                                             .members = format_get_number(bytes + AT_MEMBERS)},
                                   .member = format_get_number(bytes + AT_MEMBER),
                                   .size = format_get_number(bytes + AT_SIZE)};
    memcpy(header->name, bytes + AT_NAME, NAME_ROOM - 1);
    /* Encoding it again checks the checksum, the format's version and the name's padding. */
    unsigned char again[PART_HEADER_BYTES];
    format_encode(header, again);
    bool is_sound = memcmp(again, bytes, sizeof again) == 0 &&
                    checkpoint_name_is_valid(header->name) && header->label.serial &&
                    header->label.members <= MEMBERS_MAX && header->member < header->label.members;
    return is_sound ? NULL : "its header is damaged";
}

bool format_is_ours(const unsigned char *bytes, size_t length)
{
    unsigned char signature[AT_SERIAL];
    put_signature(signature);
    return memcmp(bytes, signature, smaller(length, sizeof signature)) == 0 ||
           has_damaged_signature(bytes, length);
}
