#include "tests/fuzz/command_model.h"

__extension__ typedef unsigned __int128 wide;

/* Mostly small, and now and then near a power of two up to 2^64. */
static uint64_t take_quantity(struct input *input)
{
    enum { SMALL = 190 };
    uint8_t byte = take_byte(input);
    if (byte < SMALL)
        return byte;
    return (uint64_t)((wide)1 << (byte - SMALL)) + (uint64_t)(int8_t)take_byte(input);
}

struct command_head take_command_head(struct input *input, uint32_t generation)
{
    uint8_t bits = take_byte(input);
    uint8_t reduction = take_byte(input);
    struct command_head head = {.intent = {.action = GASPIX_WRITE + (bits & 3),
                                           .operation = GASPIX_OP_MIN + (reduction & 15),
                                           .type = reduction >> 4 & 7,
                                           .segment = bits >> 2 & 1,
                                           .counted_segment = bits >> 3 & 1,
                                           .is_listed = bits >> 4 & 1,
                                           .generation = generation + (reduction >> 7),
                                           .counted_generation = generation,
                                           .value = bits >> 5}};
    head.intent.id = take_byte(input) % 8;
    head.size = (uint32_t)take_quantity(input);
    head.offset = take_quantity(input);
    for (size_t axis = 0; axis < 2; axis++) {
        head.repeat[axis] = (uint32_t)take_quantity(input) + 1;
        head.stride[axis] = take_quantity(input);
    }
    return head;
}

static wide count_blocks(const struct command_head *head)
{
    return (wide)head->repeat[0] * head->repeat[1];
}

static wide list_size(const struct command_head *head)
{
    return head->intent.is_listed ? count_blocks(head) * sizeof(uint64_t) : 0;
}

size_t model_payload_size(const struct command_head *head)
{
    wide size = list_size(head) +
                (head->intent.action == GASPIX_READ ? 0 : count_blocks(head) * head->size);
    return size < SIZE_MAX ? (size_t)size : SIZE_MAX;
}

static wide locate(const struct command_head *head, const char *list, size_t block)
{
    uint64_t entry;
    if (!head->intent.is_listed)
        return head->offset + (wide)(block % head->repeat[0]) * head->stride[0] +
               (wide)(block / head->repeat[0]) * head->stride[1];
    memcpy(&entry, list + block * sizeof entry, sizeof entry);
    return (wide)head->offset + entry;
}

static bool accumulates(const struct command_intent *intent)
{
    return intent->action == GASPIX_ACCUMULATE || intent->action == GASPIX_FETCH_ACCUMULATE;
}

static bool is_known(const struct command_intent *intent)
{
    bool is_floating = intent->type == GASPI_TYPE_FLOAT || intent->type == GASPI_TYPE_DOUBLE;
    bool is_bitwise = intent->operation >= GASPIX_OP_AND && intent->operation <= GASPIX_OP_XOR;
    unsigned last = intent->action == GASPIX_ACCUMULATE ? GASPIX_OP_REPLACE : GASPIX_OP_FETCH;
    if (!accumulates(intent))
        return intent->action == GASPIX_WRITE || intent->action == GASPIX_READ;
    return intent->type <= GASPI_TYPE_ULONG && intent->operation >= GASPIX_OP_MIN &&
           intent->operation <= last && !(is_floating && is_bitwise);
}

size_t model_decode(const struct model_target *target, const char *bytes, size_t size)
{
    struct command_head head;
    if (size < sizeof head)
        return 0;
    memcpy(&head, bytes, sizeof head);
    wide blocks = count_blocks(&head);
    if (!is_known(&head.intent) || blocks == 0 || blocks > target->limit ||
        blocks * head.size + list_size(&head) > target->limit ||
        model_payload_size(&head) > size - sizeof head)
        return 0;
    for (size_t block = 0; head.size && block < blocks; block++)
        if (locate(&head, bytes + sizeof head, block) + head.size > SIZE_MAX)
            return 0;
    return sizeof head + model_payload_size(&head);
}

static bool fits(const struct command_head *head, const char *list, size_t segment_size)
{
    size_t element = !accumulates(&head->intent) ? 1 : head->intent.type > GASPI_TYPE_FLOAT ? 8 : 4;
    /* A list's entries are aligned by themselves. */
    if (head->size % element || head->offset % element)
        return false;
    for (size_t block = 0; block < count_blocks(head); block++) {
        wide start = locate(head, list, block);
        if (start + head->size > segment_size || start % element)
            return false;
    }
    return true;
}

static void change(const struct command_intent *intent, char *to, const char *from, size_t size)
{
    if (intent->action == GASPIX_WRITE ||
        (accumulates(intent) && intent->operation == GASPIX_OP_REPLACE)) {
        memcpy(to, from, size);
    } else if (accumulates(intent) && intent->operation != GASPIX_OP_FETCH) {
        const struct kernel *kernel = kernel_find_extension(intent->operation, intent->type);
        for (size_t at = 0; at < size; at += kernel->element_size)
            kernel->combine(to + at, to + at, from + at, 1);
    }
}

bool model_serve(const struct model_target *target, const char *bytes, char *reply,
                 size_t *reply_size)
{
    struct command_head head;
    memcpy(&head, bytes, sizeof head);
    const struct command_intent *intent = &head.intent;
    const char *list = bytes + sizeof head;
    size_t blocks = head.size ? (size_t)count_blocks(&head) : 0;
    bool replies = intent->action == GASPIX_READ || intent->action == GASPIX_FETCH_ACCUMULATE;
    *reply_size = replies ? blocks * head.size : 0;
    memset(reply, 0, *reply_size);
    struct model_segment segment = target->find(intent->segment, intent->generation);
    if ((intent->value && intent->id >= target->slot_count) ||
        (blocks && segment.data && !fits(&head, list, segment.size)))
        return false;
    for (size_t block = 0; segment.data && block < blocks; block++) {
        char *place = segment.data + (size_t)locate(&head, list, block);
        if (replies)
            memcpy(reply + block * head.size, place, head.size);
        if (intent->action != GASPIX_READ)
            change(intent, place, list + (size_t)list_size(&head) + block * head.size, head.size);
    }
    segment = target->find(intent->counted_segment, intent->counted_generation);
    if (intent->value && segment.slots)
        segment.slots[intent->id] += intent->value;
    return true;
}
