/* What a command's part must do at its target, worked out byte by byte in arithmetic that cannot
 * overflow. */
#ifndef FARSIDE_TESTS_COMMAND_MODEL_H
#define FARSIDE_TESTS_COMMAND_MODEL_H

#include "lib/seam/command.h"
#include "tests/fuzz/fuzz.h"

/* Its data counts as aligned for any element. All is NULL if it does not exist. */
struct model_segment {
    char *data;
    size_t size;
    gaspi_notification_t *slots;
};

struct model_target {
    struct model_segment (*find)(gaspi_segment_id_t id, uint32_t generation);
    size_t limit, slot_count;
};

/* A head that is likely to make sense, for segments 0 and 1 of that generation. */
struct command_head take_command_head(struct input *input, uint32_t generation);
/* What follows a head, if its sizes are taken at their word. SIZE_MAX if that overflows. */
size_t model_payload_size(const struct command_head *head);

/* The size of the part that the bytes begin with, or 0 if they must be refused as they are. */
size_t model_decode(const struct model_target *target, const char *bytes, size_t size);
/* For such a part. False if it must be refused, and then the reply is zeros. */
bool model_serve(const struct model_target *target, const char *bytes, char *reply,
                 size_t *reply_size);

#endif
