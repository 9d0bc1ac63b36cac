/* A random command does the same in parts, over the wire and back, as it does whole. */
#include <string.h>

#include "lib/seam/command_target.h"
#include "tests/unit/run_case.h"

enum { SIZE = 16 << 10, BLOCKS_MAX = 9 * 4, LIMIT_MAX = 2048, COUNT = 3, TRIALS = 4000 };
enum { SOURCE, TARGET, RESULT, PLACES };

static unsigned seed = 1;

static struct world {
    _Alignas(8) char memory[PLACES][SIZE];
} whole, in_parts;

static struct region region;

static size_t draw(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

static struct region *find_region(gaspi_segment_id_t id, uint32_t generation)
{
    (void)id, (void)generation;
    return &region;
}

/* Blocks may overlap anywhere, as parts keep their order. */
static struct place draw_place(const struct shape *shape, size_t unit, list_entry list[BLOCKS_MAX])
{
    struct place place = {.offset = draw(9) * unit};
    for (size_t block = 0; block < BLOCKS_MAX; block++)
        list[block] = draw(64) * unit;
    if (draw(3) == 0)
        place.at = list;
    for (size_t axis = 0; !place.at && axis < 2; axis++)
        place.stride[axis] = draw(3 * shape->size / unit + 1) * unit;
    return place;
}

static struct command draw_command(list_entry lists[PLACES][BLOCKS_MAX])
{
    struct command command = {.intent = {.action = (uint8_t)(GASPIX_WRITE + draw(4)),
                                         .operation = draw(3) ? GASPIX_OP_SUM : GASPIX_OP_REPLACE,
                                         .type = GASPI_TYPE_ULONG,
                                         .value = COUNT},
                              .result_region = &region};
    if (command.intent.action == GASPIX_FETCH_ACCUMULATE && draw(3) == 0)
        command.intent.operation = GASPIX_OP_FETCH;
    if (command_is_atomic(&command))
        ck_assert(
            operation_resolve(command.intent.operation, command.intent.type, &command.kernel));
    size_t unit = command_is_atomic(&command) ? 8 : 1;
    command.shape.size = unit * (1 + draw(320 / unit >> draw(5)));
    command.shape.repeat[0] = 1 + draw(9);
    command.shape.repeat[1] = 1 + draw(4);
    command.source = draw_place(&command.shape, 1, lists[SOURCE]);
    command.target = draw_place(&command.shape, unit, lists[TARGET]);
    command.result = draw_place(&command.shape, 1, lists[RESULT]);
    ck_assert(place_measure(&command.target, &command.shape, &command.extent));
    return command;
}

static void aim_at(struct command *command, struct world *world)
{
    if (command->intent.action != GASPIX_READ && command->intent.operation != GASPIX_OP_FETCH)
        command->source.memory = world->memory[SOURCE];
    command->target.memory = world->memory[TARGET];
    command->result.memory = world->memory[RESULT];
}

static bool send_part(const struct command *part, size_t limit)
{
    static const gaspi_config_t config = {.notification_num = 1};
    static const struct transport_host host = {.config = &config, .find_region = find_region};
    char wire[sizeof(struct command_head) + LIMIT_MAX], reply[LIMIT_MAX];
    struct command received;
    size_t size = command_wire_size(part);
    if (size > sizeof(struct command_head) + limit || command_reply_size(part) > limit)
        return false;
    command_encode(part, wire);
    if (command_decode(wire, size - 1, limit, &received) ||
        !command_decode(wire, size, limit, &received) ||
        command_serve(&host, &received, reply) != SERVED)
        return false;
    if (command_has_reply(part))
        command_take_reply(part, reply);
    return true;
}

/* The parts are those of a kept copy, whose original's lists are gone. */
static void try_one(void)
{
    list_entry lists[PLACES][BLOCKS_MAX];
    struct command command = draw_command(lists);
    size_t limit = 16 + 8 * draw((LIMIT_MAX / 8 - 1) >> draw(6));
    aim_at(&command, &whole);
    ck_assert(command_apply(&command, region.notifications, SIZE));
    aim_at(&command, &in_parts);
    command.source_region = &region;
    struct command *kept = command_keep(&command);
    ck_assert_ptr_nonnull(kept);
    explicit_bzero(lists, sizeof lists);

    size_t bytes = 0;
    bool is_sound = true;
    for (size_t index = 0; index < command_count_parts(kept, limit); index++) {
        struct command part = command_part(kept, limit, index);
        is_sound &= !region.notifications->slots[0] && part.shape.size && send_part(&part, limit);
        bytes += shape_bytes(&part.shape);
    }
    free(kept);
    ck_assert(is_sound && bytes == shape_bytes(&command.shape));
    ck_assert(notification_take(region.notifications, 0, COUNT));
    ck_assert(memcmp(&whole, &in_parts, sizeof whole) == 0);
}

START_TEST(parts_do_what_the_whole_does)
{
    size_t room = sizeof(struct notifications) + sizeof(gaspi_notification_t);
    void *notifications;
    ck_assert_int_eq(posix_memalign(&notifications, _Alignof(struct notifications), room), 0);
    region = (struct region){.data = in_parts.memory[TARGET],
                             .size = SIZE,
                             .notifications = memset(notifications, 0, room)};
    stripe_user.holder = 1;
    for (size_t at = 0; at < sizeof whole.memory; at++)
        whole.memory[at / SIZE][at % SIZE] = (char)draw(256);
    in_parts = whole;
    for (unsigned trial = 0; trial < TRIALS; trial++)
        try_one();
    free(notifications);
}

int main(void)
{
    const char *chosen_seed = getenv("GASPI_TEST_SEED");
    if (chosen_seed)
        seed = (unsigned)strtoul(chosen_seed, NULL, 10);
    TCase *tests = tcase_create("commands");
    tcase_set_timeout(tests, 120); /* only against hangs */
    tcase_add_test(tests, parts_do_what_the_whole_does);
    return run_case("commands", tests);
}
