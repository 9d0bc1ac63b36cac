/* The input is a series of steps, most of which send bytes to an open link of a stream. A model
 * reads the same bytes, and both must come to the same memory, messages, replies and verdict. */
#include <unistd.h>

#include "lib/events/monitor.h"
#include "tests/fuzz/command_model.h"
#include "tests/fuzz/fake_progress.h"
#include "tests/fuzz/fuzz.h"
#include "transports/stream/command_frames.h"
#include "transports/stream/link_lifecycle.h"
#include "transports/stream/stream.h"

enum { PEER = 1, SEGMENTS = 2, GENERATION = 1, SLOTS = 4, READS_MAX = 4, STEPS_MAX = 100 };
enum { LARGE = 20000, PIECE_MAX = 40000, TRAFFIC_MAX = 200000 };
enum step {
    SEND_BYTES,
    SEND_FRAME,
    SEND_FILLER,
    RECEIVE,
    ASK,
    DELETE,
    SEND_COMMAND,
    ASK_BY_COMMAND,
    SEND_REPLY,
    RECEIVE_LATE,
    STEP_KINDS
};

static const size_t segment_sizes[SEGMENTS] = {64, LARGE};

static struct {
    struct transport transport;
    struct link *link;
    int peer_socket;
    struct region regions[SEGMENTS];
    char *destinations[READS_MAX];
    size_t delivered, replied, losses;
    enum peer_report loss;
} real;

static struct {
    bool is_deleted[SEGMENTS];
    gaspi_notification_t slots[SEGMENTS][SLOTS];
    bool is_slot_uncertain[SEGMENTS][SLOTS];
    size_t blocks_left[READS_MAX]; /* of a command, all of which land in one place */
    size_t read_sizes[READS_MAX], asked, answered;
    size_t sent, start; /* bytes in all, and those before the unfinished frame */
    size_t delivered, replied;
    bool has_begun, is_lost;
    bool may_be_parked; /* unless more bytes came in the same read */
    enum peer_report loss;
} model;

/* The model's memory. */
static char segments[SEGMENTS][LARGE], destinations[READS_MAX][LARGE];
static char traffic[TRAFFIC_MAX], messages[TRAFFIC_MAX], replies[TRAFFIC_MAX];
static bool is_certain[TRAFFIC_MAX];

static bool exists(gaspi_segment_id_t id, uint32_t generation)
{
    return id < SEGMENTS && generation == GENERATION && !model.is_deleted[id];
}

static void expect_reply(const void *bytes, size_t size, bool are_certain)
{
    size_t kept = smaller(size, TRAFFIC_MAX - smaller(model.replied, TRAFFIC_MAX));
    if (kept) {
        memcpy(replies + model.replied, bytes, kept);
        memset(is_certain + model.replied, are_certain, kept);
    }
    model.replied += size;
}

static struct model_segment find_in_model(gaspi_segment_id_t id, uint32_t generation)
{
    return exists(id, generation)
               ? (struct model_segment){segments[id], segment_sizes[id], model.slots[id]}
               : (struct model_segment){0};
}

static bool apply_command(const char *payload, size_t size)
{
    static const struct model_target target = {find_in_model, PART_LIMIT, SLOTS};
    static char reply[PART_LIMIT];
    struct command_intent intent;
    size_t reply_size;
    if (!size || model_decode(&target, payload, size) != size ||
        !model_serve(&target, payload, reply, &reply_size))
        return false;
    memcpy(&intent, payload, sizeof intent);
    /* A read that is large or counts may be served later, or never if the link is lost. */
    bool may_be_late = intent.action == GASPIX_READ && (reply_size > COPY_LIMIT || intent.value);
    if (may_be_late && intent.value && exists(intent.counted_segment, intent.counted_generation))
        model.is_slot_uncertain[intent.counted_segment][intent.id] = true;
    if (intent.action == GASPIX_READ || intent.action == GASPIX_FETCH_ACCUMULATE) {
        struct frame frame = {.type = FRAME_REPLY, .size = (uint32_t)reply_size};
        expect_reply(&frame, sizeof frame, true);
        expect_reply(reply, reply_size, !may_be_late);
    }
    return true;
}

static bool awaits_command(void)
{
    return model.answered < model.asked && model.blocks_left[model.answered];
}

static size_t next_reply_size(void)
{
    size_t size = model.answered < model.asked ? model.read_sizes[model.answered] : 0;
    return awaits_command() ? size * smaller(model.blocks_left[model.answered], PART_LIMIT / size)
                            : size;
}

static bool apply_command_reply(const char *payload, size_t size)
{
    size_t block = model.read_sizes[model.answered];
    if (size != next_reply_size())
        return false;
    memcpy(destinations[model.answered], payload + size - block, block);
    if (!(model.blocks_left[model.answered] -= size / block))
        model.answered++;
    return true;
}

static bool is_valid(const struct frame *frame)
{
    bool fits =
        !frame->size || !exists(frame->segment, frame->generation) ||
        (frame->offset <= LARGE && frame->offset + frame->size <= segment_sizes[frame->segment]);
    switch (frame->type) {
    case FRAME_WRITE:
        return fits && (!frame->value || frame->id < SLOTS);
    case FRAME_READ:
        return fits;
    case FRAME_REPLY:
        if (awaits_command())
            return frame->size <= MESSAGE_MAX;
        return model.answered < model.asked &&
               (!frame->size || frame->size == model.read_sizes[model.answered]);
    default:
        return (frame->type == FRAME_MESSAGE || frame->type == FRAME_FILE ||
                frame->type == FRAME_COMMAND) &&
               frame->size <= MESSAGE_MAX;
    }
}

/* For the bytes of the payload that have come. False if they make the frame invalid. */
static bool apply(const struct frame *frame, const char *payload, size_t size)
{
    bool has_range = frame->size && exists(frame->segment, frame->generation);
    bool is_whole = size == frame->size;
    if (frame->type == FRAME_COMMAND)
        return !is_whole || apply_command(payload, size);
    if (frame->type == FRAME_REPLY && awaits_command())
        return !is_whole || apply_command_reply(payload, size);
    if (frame->type == FRAME_WRITE) {
        if (has_range)
            memcpy(segments[frame->segment] + frame->offset, payload, size);
        if (is_whole && frame->value &&
            exists(frame->notified_segment, frame->notified_generation)) {
            gaspi_notification_t *slot = &model.slots[frame->notified_segment][frame->id];
            *slot = frame->value + (frame->adds ? *slot : 0);
        }
    } else if (frame->type == FRAME_READ) {
        struct frame reply = {.type = FRAME_REPLY, .size = has_range ? frame->size : 0};
        expect_reply(&reply, sizeof reply, true);
        /* A large one is taken from the segment later. */
        if (has_range)
            expect_reply(segments[frame->segment] + frame->offset, reply.size,
                         reply.size <= COPY_LIMIT);
    } else if (frame->type == FRAME_REPLY) {
        memcpy(destinations[model.answered], payload, size);
        model.answered += is_whole;
    } else if (is_whole && frame->type == FRAME_MESSAGE) {
        memcpy(mempcpy(messages + model.delivered, &size, sizeof size), payload, size);
        model.delivered += sizeof size + size;
    }
    return true;
}

static void run_model(void)
{
    struct frame frame;
    while (!model.is_lost && model.sent - model.start >= sizeof frame) {
        memcpy(&frame, traffic + model.start, sizeof frame);
        if (!model.has_begun && !is_valid(&frame)) {
            model.is_lost = true;
            model.loss = frame.type == FRAME_GOODBYE ? REPORT_LEFT : REPORT_SEVERED;
            model.may_be_parked = frame.type == FRAME_PARK;
            return;
        }
        size_t wanted = frame.type == FRAME_READ ? 0 : frame.size;
        size_t size = smaller(wanted, model.sent - model.start - sizeof frame);
        if (!apply(&frame, traffic + model.start + sizeof frame, size)) {
            model.is_lost = true;
            model.loss = REPORT_SEVERED;
            return;
        }
        model.has_begun = size < wanted;
        if (model.has_begun)
            return;
        model.start += sizeof frame + size;
    }
}

static bool find_contact(unsigned index, gaspi_rank_t rank, struct contact *contact)
{
    (void)index, (void)rank, (void)contact;
    return false;
}

static bool has_exited(gaspi_rank_t rank)
{
    (void)rank;
    return false;
}

static struct region *find_region(gaspi_segment_id_t id, uint32_t generation)
{
    return exists(id, generation) ? &real.regions[id] : NULL;
}

static void deliver(gaspi_rank_t sender, const void *message, size_t size, int file)
{
    REQUIRE(file < 0 && sender == PEER && real.delivered + sizeof size + size <= model.delivered);
    REQUIRE(memcmp(messages + real.delivered, &size, sizeof size) == 0);
    REQUIRE(memcmp(messages + real.delivered + sizeof size, message, size) == 0);
    has_accepted = true;
    real.delivered += sizeof size + size;
}

static void report(gaspi_rank_t rank, enum peer_report loss, const char *cause)
{
    (void)cause;
    REQUIRE(rank == PEER && (loss != REPORT_LOST_REQUEST || model.is_lost));
    if (loss == REPORT_LOST_REQUEST)
        return;
    real.losses++;
    real.loss = loss;
}

/* False if there were none. */
static bool take_replies(void)
{
    static char bytes[PIECE_MAX];
    ssize_t size = recv(real.peer_socket, bytes, sizeof bytes, 0);
    if (size <= 0)
        return false;
    REQUIRE(real.replied + (size_t)size <= model.replied);
    for (size_t i = 0, end; i < (size_t)size && real.replied + i < TRAFFIC_MAX; i = end + 1) {
        size_t at = real.replied + i;
        size_t most = smaller((size_t)size - i, TRAFFIC_MAX - at);
        const bool *other = memchr(is_certain + at, !is_certain[at], most);
        size_t run = other ? (size_t)(other - is_certain) - at : most;
        REQUIRE(!is_certain[at] || memcmp(bytes + i, replies + at, run) == 0);
        end = i + run - 1;
    }
    real.replied += (size_t)size;
    return true;
}

static void receive(void)
{
    run_model();
    do
        fake_progress_work();
    while (take_replies());
    REQUIRE(model.may_be_parked ? real.link->state != LINK_OPEN
                                : real.losses == model.is_lost && real.loss == model.loss);
    REQUIRE(real.delivered == model.delivered);
    REQUIRE(model.is_lost ||
            (real.replied == model.replied && real.link->reads_completed == model.answered));
}

static bool never_ends(unsigned rank)
{
    (void)rank;
    return false;
}

static void set_stripe_holders(uint32_t holder)
{
    for (unsigned id = 0; id < SEGMENTS; id++)
        for (unsigned stripe = 0; !model.is_deleted[id] && stripe < STRIPES; stripe++)
            real.regions[id].notifications->stripes[stripe].holder = holder;
}

/* An accumulate finds its stripes held at first, which must change nothing in the end. */
static void receive_late(void)
{
    run_model();
    set_stripe_holders(1 + PEER);
    fake_progress_work();
    set_stripe_holders(0);
    if (real.link->is_paused)
        fake_progress_pass_time();
    receive();
}

static void send_bytes(const void *bytes, size_t size)
{
    size = smaller(size, TRAFFIC_MAX - model.sent);
    memcpy(traffic + model.sent, bytes, size);
    ssize_t sent = send(real.peer_socket, bytes, size, MSG_NOSIGNAL);
    model.sent += sent > 0 ? (size_t)sent : 0;
}

static uint16_t take_number(struct input *input)
{
    uint16_t number;
    take_value(input, &number, sizeof number);
    return number;
}

/* One that is likely to make sense. */
static void send_frame(struct input *input)
{
    uint8_t bits = take_byte(input);
    struct frame frame = {.type = bits & 7,
                          .segment = bits >> 3 & 1,
                          .notified_segment = bits >> 4 & 1,
                          .value = bits >> 5 & 1,
                          .adds = (bits & 7) == FRAME_WRITE && bits >> 7,
                          .generation = GENERATION,
                          .notified_generation = GENERATION};
    frame.size = (uint32_t)take_number(input) + (bits >> 6 & 1) * UINT16_MAX;
    frame.offset = take_number(input);
    frame.id = take_byte(input) % (SLOTS + 1);
    send_bytes(&frame, sizeof frame);
}

static void send_filler(size_t size)
{
    static char filler[PIECE_MAX];
    send_bytes(memset(filler, (int)(model.sent % 255 + 1), size), size);
}

static void send_payload(size_t size)
{
    for (; size > PIECE_MAX; size -= PIECE_MAX)
        send_filler(PIECE_MAX);
    send_filler(size);
}

/* The input has the list, if there is one. */
static void send_command(struct input *input)
{
    struct command_head head = take_command_head(input, GENERATION);
    size_t size = smaller(model_payload_size(&head), MESSAGE_MAX);
    struct input list = take_part(input, head.intent.is_listed ? smaller(size, 32) : 0);
    send_bytes(&(struct frame){.type = FRAME_COMMAND, .size = (uint32_t)(sizeof head + size)},
               sizeof(struct frame));
    send_bytes(&head, sizeof head);
    send_bytes(list.bytes, list.size);
    send_payload(size - list.size);
}

static void send_reply(void)
{
    receive();
    size_t size = next_reply_size();
    send_bytes(&(struct frame){.type = FRAME_REPLY, .size = (uint32_t)size}, sizeof(struct frame));
    send_payload(size);
}

/* What a command's own parts look like is the matter of tests/unit/commands.c. */
static void ask_by_command(size_t size, size_t blocks)
{
    static struct notifications open;
    static const struct region region = {.notifications = &open};
    static const char any[sizeof(struct frame) + sizeof(struct command_head)];
    receive();
    if (model.is_lost || model.asked == READS_MAX)
        return;
    struct command command = {.intent.action = GASPIX_READ,
                              .shape = {size, {blocks, 1}},
                              .result.memory =
                                  copy_of(memset(destinations[model.asked], 0, size), size),
                              .result_region = &region};
    real.destinations[model.asked] = command.result.memory;
    model.read_sizes[model.asked] = size;
    model.blocks_left[model.asked++] = blocks;
    for (size_t block = 0; block < blocks; block += PART_LIMIT / size)
        expect_reply(any, sizeof any, false);
    pthread_mutex_lock(&real.link->lock);
    REQUIRE(link_add_command(real.link, &command));
    link_push(real.link);
    pthread_mutex_unlock(&real.link->lock);
}

static void ask(uint32_t size)
{
    receive();
    if (model.is_lost || model.asked == READS_MAX)
        return;
    struct frame frame = {.type = FRAME_READ, .size = size};
    char *destination = copy_of(memset(destinations[model.asked], 0, size), size);
    real.destinations[model.asked] = destination;
    model.read_sizes[model.asked++] = size;
    expect_reply(&frame, sizeof frame, true);
    pthread_mutex_lock(&real.link->lock);
    REQUIRE(link_add_read(real.link, &frame,
                          (struct pending_read){.destination = destination, .size = size}));
    link_push(real.link);
    pthread_mutex_unlock(&real.link->lock);
}

static void delete_segment(unsigned id)
{
    struct region *region = &real.regions[id];
    if (model.is_deleted[id])
        return;
    REQUIRE(memcmp(region->data, segments[id], region->size) == 0);
    for (unsigned slot = 0; slot < SLOTS; slot++)
        REQUIRE(model.is_slot_uncertain[id][slot] ||
                region->notifications->slots[slot] == model.slots[id][slot]);
    model.is_deleted[id] = true;
    REQUIRE(stream_deregister_region(&real.transport, region));
    free(region->data);
    free(region->notifications);
}

static void take_step(struct input *input)
{
    switch (take_byte(input) % STEP_KINDS) {
    case SEND_BYTES: {
        struct input part = take_part(input, take_byte(input));
        send_bytes(part.bytes, part.size);
        break;
    }
    case SEND_FRAME:
        send_frame(input);
        break;
    case SEND_FILLER:
        send_filler(take_number(input) % PIECE_MAX);
        break;
    case ASK:
        ask(take_number(input) % LARGE);
        break;
    case SEND_COMMAND:
        send_command(input);
        break;
    case ASK_BY_COMMAND: {
        size_t size = 1 + take_number(input) % (LARGE - 1);
        ask_by_command(size, 1 + take_byte(input) % 8);
        break;
    }
    case SEND_REPLY:
        send_reply();
        break;
    case RECEIVE_LATE:
        receive_late();
        break;
    case DELETE:
        receive();
        delete_segment(take_byte(input) % SEGMENTS);
        break;
    default:
        receive();
    }
}

static void set_up(void)
{
    static const struct stream_kind kind = {0};
    static const gaspi_config_t config = {.notification_num = SLOTS};
    static struct futex_event wakeup;
    static const struct transport_host host = {.rank_count = 2,
                                               .config = &config,
                                               .wakeup = &wakeup,
                                               .find_contact = find_contact,
                                               .find_region = find_region,
                                               .has_exited = has_exited,
                                               .note_progress = monitor_note_progress,
                                               .deliver = deliver,
                                               .report = report};
    stripe_user = (struct stripe_user){1, never_ends};
    memset(&real, 0, sizeof real);
    memset(&model, 0, sizeof model);
    memset(segments, 0, sizeof segments);
    for (unsigned id = 0; id < SEGMENTS; id++) {
        struct region *region = &real.regions[id];
        size_t size = sizeof *region->notifications + SLOTS * sizeof(gaspi_notification_t);
        void *notifications;
        REQUIRE(posix_memalign(&notifications, _Alignof(struct notifications), size) == 0);
        region->notifications = memset(notifications, 0, size);
        region->host_size = region->size = segment_sizes[id];
        region->data = copy_of(segments[id], region->size);
    }
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    real.peer_socket = pair[0];
    /* In place of the listener, a socket on which nothing ever happens. */
    real.transport.host = &host;
    REQUIRE(stream_open(&real.transport, &kind, socket(AF_UNIX, SOCK_DGRAM, 0)) == GASPI_SUCCESS);
    real.link = link_to(real.transport.instance, PEER);
    REQUIRE(real.link);
    link_establish(real.link, pair[1], &(struct history){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    set_up();
    for (unsigned steps = 0; steps < STEPS_MAX && input.size > 0 && !model.is_lost; steps++)
        take_step(&input);
    receive();

    /* An end without a goodbye completes no frame, and the peer has no address to dial again. */
    close(real.peer_socket);
    real.peer_socket = -1;
    if (!model.is_lost)
        model.loss = REPORT_REFUSED;
    model.is_lost = true;
    receive();
    for (unsigned id = 0; id < SEGMENTS; id++)
        delete_segment(id);
    for (size_t i = 0; i < model.asked; i++) {
        REQUIRE(memcmp(real.destinations[i], destinations[i], model.read_sizes[i]) == 0);
        free(real.destinations[i]);
    }
    progress_forget_tasks();
    stream_close(&real.transport);
    progress_thread_close();
    return 0;
}
