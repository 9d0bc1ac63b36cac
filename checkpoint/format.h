/* The bytes of a checkpoint's file, which docs/developing/checkpoint-format.md defines. Every later
 * release must read them. */
#ifndef FARSIDE_CHECKPOINT_FORMAT_H
#define FARSIDE_CHECKPOINT_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NAME_ROOM = 64, MEMBERS_MAX = 65535 };
enum { PART_HEADER_BYTES = 136, PART_TRAILER_BYTES = 8 };

/* What all parts of one save share. */
struct save_label {
    uint64_t serial; /* orders the saves of one name; 0 stands for no save */
    uint64_t id;     /* random, so that two saves with one serial never mix */
    uint64_t version, members;
};

/* With both ends. Zeros stand for none. */
struct serial_range {
    uint64_t lowest, highest;
};

/* A part is one member's data. */
struct part_header {
    char name[NAME_ROOM];
    struct save_label label;
    uint64_t member, size;
};

static inline bool labels_are_equal(const struct save_label *a, const struct save_label *b)
{
    return a->serial == b->serial && a->id == b->id && a->version == b->version &&
           a->members == b->members;
}

bool checkpoint_name_is_valid(const char *name);

void format_put_number(unsigned char *bytes, uint64_t number);
uint64_t format_get_number(const unsigned char *bytes);

void format_encode(const struct part_header *header, unsigned char bytes[PART_HEADER_BYTES]);
/* Takes a file's first `length` bytes, up to a header's. Gives NULL, or what is wrong with them. */
const char *format_decode(const unsigned char *bytes, size_t length, struct part_header *header);
/* Whether a file with these first bytes is in a format that this release writes, whole or cut. */
bool format_is_ours(const unsigned char *bytes, size_t length);

#endif
