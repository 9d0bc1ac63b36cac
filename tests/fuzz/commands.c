/* The input is a series of a command's parts, as any transport hands them to their target. The
 * verdict, the memory, the counts and the reply must be the model's. */
#include "lib/seam/command_target.h"
#include "tests/fuzz/command_model.h"

enum { SEGMENTS = 2, GENERATION = 1, SLOTS = 4, LIMIT = 4096, LARGE = 5000, STEPS_MAX = 20 };

static const size_t segment_sizes[SEGMENTS] = {60, LARGE};
static struct region real[SEGMENTS];

static struct {
    char data[LARGE];
    gaspi_notification_t slots[SLOTS];
} model[SEGMENTS];

static struct region *find_region(gaspi_segment_id_t id, uint32_t generation)
{
    return id < SEGMENTS && generation == GENERATION ? &real[id] : NULL;
}

static struct model_segment find_in_model(gaspi_segment_id_t id, uint32_t generation)
{
    return find_region(id, generation)
               ? (struct model_segment){model[id].data, segment_sizes[id], model[id].slots}
               : (struct model_segment){0};
}

static void serve(const char *bytes, size_t size)
{
    static const gaspi_config_t config = {.notification_num = SLOTS};
    static const struct transport_host host = {.config = &config, .find_region = find_region};
    static const struct model_target target = {find_in_model, LIMIT, SLOTS};
    static char expected[LIMIT];
    struct command part;
    size_t wire_size = model_decode(&target, bytes, size);
    REQUIRE(command_decode(bytes, size, LIMIT, &part) == (wire_size > 0));
    if (!wire_size)
        return;
    size_t reply_size;
    bool fits = model_serve(&target, bytes, expected, &reply_size);
    REQUIRE(command_wire_size(&part) == wire_size && command_reply_size(&part) == reply_size);
    char *reply = memset(copy_of(expected, reply_size), 0xA5, reply_size);
    REQUIRE(command_fits(&host, &part) == fits);
    REQUIRE(command_serve(&host, &part, reply) == (fits ? SERVED : SERVICE_REFUSED));
    REQUIRE(memcmp(reply, expected, reply_size) == 0);
    free(reply);
    has_accepted |= fits;
}

/* The payload is what the input has of it, and then zeros. It lies at an odd address. */
static void take_step(struct input *input)
{
    struct command_head head;
    uint8_t choice = take_byte(input);
    if (choice & 1)
        take_value(input, &head, sizeof head);
    else
        head = take_command_head(input, GENERATION);
    size_t size = sizeof head + smaller(model_payload_size(&head), 2UL * LIMIT);
    char *bytes = calloc(1, 1 + size);
    REQUIRE(bytes);
    struct input payload = take_part(input, smaller(size - sizeof head, choice / 4));
    memcpy(mempcpy(bytes + 1, &head, sizeof head), payload.bytes, payload.size);
    serve(bytes + 1, size - (choice >> 1 & 1));
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    stripe_user.holder = 1;
    memset(model, 0, sizeof model);
    for (unsigned id = 0; id < SEGMENTS; id++) {
        size_t room = sizeof(struct notifications) + sizeof model[id].slots;
        void *notifications;
        REQUIRE(posix_memalign(&notifications, _Alignof(struct notifications), room) == 0);
        for (size_t at = 0; at < LARGE; at++)
            model[id].data[at] = (char)(at * 7);
        real[id] = (struct region){.data = copy_of(model[id].data, segment_sizes[id]),
                                   .size = segment_sizes[id],
                                   .notifications = memset(notifications, 0, room)};
    }
    struct input input = {bytes, size};
    for (unsigned steps = 0; steps < STEPS_MAX && input.size > 0; steps++)
        take_step(&input);
    for (unsigned id = 0; id < SEGMENTS; id++) {
        REQUIRE(memcmp(real[id].data, model[id].data, real[id].size) == 0);
        for (unsigned slot = 0; slot < SLOTS; slot++)
            REQUIRE(real[id].notifications->slots[slot] == model[id].slots[slot]);
        for (unsigned stripe = 0; stripe < STRIPES; stripe++)
            REQUIRE(!real[id].notifications->stripes[stripe].holder);
        free(real[id].data);
        free(real[id].notifications);
    }
    return 0;
}
