/* An actor is one thread of one member. In both segments of every member (one allocated, one bound
 * or on a GPU) it owns a strip with a source that stays fixed for a round, an inbox that only it
 * writes, and a landing for its reads. So the outcome does not depend on how actors interleave.
 * What an actor does follows from the seed alone, and each member replays everybody's steps on a
 * private copy. */
#include "tests/suite/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/gpu_memory.h"
#include "tests/suite/requests.h"

enum {
    AREA = 16 << 10,
    SOURCE = 0,
    INBOX = AREA,
    LANDING = 2 * AREA,
    STRIP = 3 * AREA,
    /* Before the strips lie a lock, and words that all actors add to: by the standard's atomics, by
     * those of the extension, and under the lock. */
    LOCK = 0,
    COUNTERS = 4, /* of each of these kinds */
    PLAIN_COUNTERS = LOCK + GASPIX_LOCK_SIZE,
    TYPED_COUNTERS = PLAIN_COUNTERS + COUNTERS * sizeof(uint64_t),
    GUARDED_COUNTERS = TYPED_COUNTERS + COUNTERS * sizeof(uint64_t),
    STRIPS = GUARDED_COUNTERS + COUNTERS * sizeof(uint64_t),
    PIECES_MAX = 4,
    ROW_MAX = 5,
    ROWS_MAX = 3,
    /* An actor's notifications: a few that it overwrites or adds to, and two with a purpose. */
    PLAIN_SLOTS = 6,
    READ_SLOT = PLAIN_SLOTS,
    DONE_SLOT,
    SLOTS,
};

enum kind {
    WRITE,
    WRITE_NOTIFY,
    WRITE_LIST,
    WRITE_LIST_NOTIFY,
    READ,
    READ_NOTIFY,
    READ_LIST,
    READ_LIST_NOTIFY,
    NOTIFY,
    FETCH_ADD,
    WAIT,
    TYPED_ATOMIC,
    SHARED_ACCUMULATE,
    GUARDED_ADD,
    /* These are in the order of gaspix_action_t. */
    SHAPED_WRITE,
    SHAPED_READ,
    SHAPED_ACCUMULATE,
    SHAPED_FETCH,
    FLUSH,
    KINDS,
};

struct step {
    enum kind kind;
    unsigned member; /* the other side */
    gaspi_queue_id_t queue;
    gaspi_number_t count;
    gaspi_segment_id_t from_segments[PIECES_MAX], to_segments[PIECES_MAX];
    gaspi_offset_t from[PIECES_MAX], to[PIECES_MAX];
    gaspi_size_t sizes[PIECES_MAX];
    gaspi_segment_id_t notified; /* or added to */
    gaspi_notification_id_t id;
    gaspi_notification_t value;
    /* From SHAPED_WRITE on. request_of adds the pointers. */
    gaspix_request_t request;
    bool has_data, is_listed[3];
    gaspi_offset_t lists[3][ROW_MAX * ROWS_MAX];
};

struct stage {
    const struct play *play;
    gaspi_rank_t *members;
    gaspi_number_t member_count;
    unsigned own, actors, round;
    size_t size;
    uint8_t *actual[MODEL_SEGMENTS], *expected[MODEL_SEGMENTS];
    /* For each member in turn. Those of the others are right only in the own actors' inboxes. */
    uint8_t *copies[MODEL_SEGMENTS];
    gaspi_notification_t *expected_slots[MODEL_SEGMENTS];
};

static unsigned draw(uint64_t *state, size_t bound)
{
    *state = mix(*state, 0);
    return (unsigned)(*state % bound);
}

static uint64_t round_seed(const struct stage *stage, uint64_t a, uint64_t b)
{
    return mix(mix(mix(stage->play->seed, stage->round), a), b);
}

static size_t strip_of(unsigned actor)
{
    return STRIPS + (size_t)actor * STRIP;
}

static size_t index_of(const struct stage *stage, gaspi_segment_id_t segment)
{
    return (size_t)(segment - stage->play->first_segment);
}

/* One queue for each target and round, since nothing orders writes across queues. */
static gaspi_queue_id_t queue_of(const struct stage *stage, unsigned actor, unsigned member)
{
    return (gaspi_queue_id_t)(round_seed(stage, actor, ~member) % MODEL_QUEUES);
}

static bool is_read(const struct step *step)
{
    return step->kind >= READ && step->kind <= READ_LIST_NOTIFY;
}

static gaspi_segment_id_t draw_segment(const struct stage *stage, uint64_t *state)
{
    return (gaspi_segment_id_t)(stage->play->first_segment + draw(state, MODEL_SEGMENTS));
}

/* Writes overlap freely. Reads are not ordered, so each lands in a place of its own. */
static void draw_piece(const struct stage *stage, unsigned actor, uint64_t *state,
                       struct step *step)
{
    size_t piece = step->count++, room = is_read(step) ? AREA / PIECES_MAX : AREA;
    size_t size = draw(state, (room >> draw(state, 12)) + 1);
    size_t area = is_read(step) ? LANDING + piece * room : INBOX;
    step->sizes[piece] = size;
    step->from_segments[piece] = draw_segment(stage, state);
    step->to_segments[piece] = draw_segment(stage, state);
    step->from[piece] = strip_of(actor) + SOURCE + draw(state, AREA - size + 1);
    step->to[piece] = strip_of(actor) + area + draw(state, room - size + 1);
}

/* Returns whether the place is listed. Its blocks lie within three times their total size. */
static bool draw_place(const struct stage *stage, uint64_t *state, const gaspix_request_t *request,
                       size_t area, gaspix_place_t *place, gaspi_offset_t *list)
{
    size_t unit = request->size % 4 ? 1 : 4;
    size_t total = request->size * count_blocks(request);
    size_t step = request->size + (size_t)draw(state, 2) * request->size;
    unsigned layout = draw(state, 3);
    place->segment = draw_segment(stage, state);
    place->offset = area + draw(state, (AREA - 3 * total) / unit) * unit;
    place->stride[layout % 2] = step;
    place->stride[!(layout % 2)] = step * request->repeat[layout % 2];
    for (size_t block = 0; block < count_blocks(request); block++)
        list[block] = draw(state, 2 * total / unit) * unit;
    return layout == 2;
}

static void draw_request(const struct stage *stage, unsigned actor, uint64_t *state,
                         struct step *step)
{
    gaspix_request_t *request = &step->request;
    bool reads = step->kind == SHAPED_READ;
    *request = (gaspix_request_t){.action = GASPIX_WRITE + (step->kind - SHAPED_WRITE),
                                  .rank = stage->members[step->member],
                                  .type = GASPI_TYPE_UINT};
    request->operation = draw(state, 4) ? GASPIX_OP_SUM : GASPIX_OP_REPLACE;
    request->repeat[0] = 1 + draw(state, ROW_MAX);
    request->repeat[1] = 1 + draw(state, ROWS_MAX);
    size_t unit = request->action >= GASPIX_ACCUMULATE ? 4 : 1;
    size_t largest = AREA / 4 / count_blocks(request) / unit;
    request->size = unit * (1 + draw(state, 1 + ((largest - 1) >> draw(state, 8))));
    step->has_data = !reads && request->size * count_blocks(request) <= KIB && draw(state, 2);
    gaspix_place_t *places[] = {&request->local, &request->remote, &request->result};
    size_t areas[] = {reads ? LANDING : SOURCE, reads ? SOURCE : INBOX, LANDING};
    for (size_t i = 0; i < COUNT(places); i++)
        step->is_listed[i] = draw_place(stage, state, request, strip_of(actor) + areas[i],
                                        places[i], step->lists[i]);
    /* The actor's later notifications may pass the count of a read or a flush. */
    if (!reads && draw(state, 2) && step->kind != FLUSH)
        request->arrived = (gaspix_count_t){step->notified, step->id, step->value};
    if (reads || step->kind == SHAPED_FETCH || draw(state, 4) == 0)
        request->done = (gaspix_count_t){step->notified, actor * SLOTS + READ_SLOT, 2};
}

static gaspix_request_t request_of(const struct step *step, uint8_t data[KIB])
{
    gaspix_request_t request = step->request;
    gaspix_place_t *places[] = {&request.local, &request.remote, &request.result};
    for (size_t i = 0; i < COUNT(places); i++)
        places[i]->at = step->is_listed[i] ? step->lists[i] : NULL;
    if (step->has_data) {
        fill(data, request.size * count_blocks(&request), step->value);
        request.data = data;
    }
    return request;
}

/* GPU memory takes no accumulate, typed atomic or lock, so those go to the first segment. */
static void keep_off_gpu(const struct stage *stage, struct step *step)
{
    gaspix_request_t *request = &step->request;
    gaspi_segment_id_t on_host = stage->play->first_segment;
    if (step->kind >= TYPED_ATOMIC && step->kind <= GUARDED_ADD)
        step->notified = on_host;
    if (step->kind == SHAPED_ACCUMULATE || step->kind == SHAPED_FETCH)
        request->local.segment = request->remote.segment = request->result.segment = on_host;
}

static struct step step_of(const struct stage *stage, unsigned actor, unsigned number)
{
    uint64_t state = round_seed(stage, actor, number);
    struct step step = {.kind = (enum kind)draw(&state, KINDS)};
    step.member = draw(&state, stage->member_count);
    step.queue = queue_of(stage, actor, step.member);
    step.notified = draw_segment(stage, &state);
    step.id = actor * SLOTS + (is_read(&step) ? READ_SLOT : draw(&state, PLAIN_SLOTS));
    step.value = 1 + draw(&state, UINT32_MAX);
    if (step.kind == WRITE || step.kind == WRITE_NOTIFY || step.kind == READ ||
        step.kind == READ_NOTIFY) {
        draw_piece(stage, actor, &state, &step);
        step.notified = step.to_segments[0];
    } else if (step.kind < NOTIFY) {
        for (unsigned count = draw(&state, PIECES_MAX + 1); count > 0; count--)
            draw_piece(stage, actor, &state, &step);
    } else if (step.kind >= SHAPED_WRITE) {
        draw_request(stage, actor, &state, &step);
    }
    if (has_gpu())
        keep_off_gpu(stage, &step);
    return step;
}

/* Byte by byte, so that any part of another member's source can be told. */
static void produce(const struct stage *stage, unsigned member, gaspi_segment_id_t segment,
                    size_t offset, uint8_t *out, size_t size)
{
    uint64_t seed = round_seed(stage, ~member, segment) | 1;
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)((offset + i) * (offset + i) * seed >> 56);
}

static uint8_t *copy_at(const struct stage *stage, unsigned member, gaspi_segment_id_t segment)
{
    return stage->copies[index_of(stage, segment)] + member * stage->size;
}

/* The offset of the word that the step adds to, or 0. */
static size_t counter_of(const struct step *step)
{
    size_t word = step->value % COUNTERS * sizeof(uint64_t);
    if (step->kind == TYPED_ATOMIC || step->kind == SHARED_ACCUMULATE)
        return TYPED_COUNTERS + word;
    if (step->kind == GUARDED_ADD)
        return GUARDED_COUNTERS + word;
    return step->kind == FETCH_ADD ? PLAIN_COUNTERS + word : 0;
}

static void replay_shaped(const struct stage *stage, unsigned home, const struct step *step)
{
    uint8_t data[KIB];
    gaspix_request_t request = request_of(step, data);
    bool reads = step->kind == SHAPED_READ;
    const gaspix_place_t *source = reads ? &request.remote : &request.local;
    unsigned giver = reads ? step->member : home;
    produce(stage, giver, source->segment, source->offset,
            copy_at(stage, giver, source->segment) + source->offset,
            place_end(&request, source) - source->offset);
    replay_request(&request, copy_at(stage, home, request.local.segment),
                   copy_at(stage, step->member, request.remote.segment),
                   copy_at(stage, home, request.result.segment));
}

static void replay(struct stage *stage, unsigned actor, const struct step *step)
{
    unsigned home = actor / stage->play->threads;
    unsigned giver = is_read(step) ? step->member : home;
    unsigned taker = is_read(step) ? home : step->member;
    if (home != stage->own && taker != stage->own)
        return;
    for (size_t i = 0; i < step->count; i++)
        produce(stage, giver, step->from_segments[i], step->from[i],
                copy_at(stage, taker, step->to_segments[i]) + step->to[i], step->sizes[i]);
    if (step->kind >= SHAPED_WRITE && step->kind < FLUSH)
        replay_shaped(stage, home, step);
    if (taker != stage->own)
        return;
    size_t notified = index_of(stage, step->notified);
    if (step->kind == WRITE_NOTIFY || step->kind == WRITE_LIST_NOTIFY || step->kind == NOTIFY)
        stage->expected_slots[notified][step->id] = step->value;
    stage->expected_slots[notified][step->id] += step->request.arrived.value;
    if (counter_of(step))
        *(uint64_t *)(stage->expected[notified] + counter_of(step)) += step->value;
}

/* The unlock completes the write. */
static gaspi_return_t add_under_lock(const struct step *step, gaspi_rank_t rank)
{
    OK(gaspix_lock(step->notified, LOCK, rank, GASPIX_EXCLUSIVE, BLOCK));
    uint64_t sum = add_to_word(step->notified, counter_of(step), rank, 0) + step->value;
    REQUEST(step->queue, .action = GASPIX_WRITE, .rank = rank, .data = &sum, .size = sizeof sum,
            .remote = {.segment = step->notified, .offset = counter_of(step)});
    return gaspix_unlock(step->notified, LOCK, rank, BLOCK);
}

static gaspi_return_t issue_extension(const struct step *step, gaspi_rank_t rank)
{
    uint8_t data[KIB];
    uint64_t term = step->value;
    if (step->kind == GUARDED_ADD)
        return add_under_lock(step, rank);
    if (step->kind == TYPED_ATOMIC)
        return gaspix_atomic(step->notified, counter_of(step), rank, GASPIX_OP_SUM,
                             GASPI_TYPE_ULONG, &term, NULL, NULL, BLOCK);
    gaspix_request_t request = {.action = GASPIX_ACCUMULATE,
                                .rank = rank,
                                .remote = {.segment = step->notified, .offset = counter_of(step)},
                                .data = &term,
                                .size = sizeof term,
                                .operation = GASPIX_OP_SUM,
                                .type = GASPI_TYPE_ULONG};
    if (step->kind != SHARED_ACCUMULATE)
        request = request_of(step, data);
    return gaspix_post(&request, step->queue, BLOCK);
}

static gaspi_return_t issue(struct step *s, gaspi_rank_t rank)
{
    gaspi_atomic_value_t old;
    switch (s->kind) {
    case WRITE:
        return gaspi_write(s->from_segments[0], s->from[0], rank, s->to_segments[0], s->to[0],
                           s->sizes[0], s->queue, BLOCK);
    case WRITE_NOTIFY:
        return gaspi_write_notify(s->from_segments[0], s->from[0], rank, s->to_segments[0],
                                  s->to[0], s->sizes[0], s->id, s->value, s->queue, BLOCK);
    case WRITE_LIST:
        return gaspi_write_list(s->count, s->from_segments, s->from, rank, s->to_segments, s->to,
                                s->sizes, s->queue, BLOCK);
    case WRITE_LIST_NOTIFY:
        return gaspi_write_list_notify(s->count, s->from_segments, s->from, rank, s->to_segments,
                                       s->to, s->sizes, s->notified, s->id, s->value, s->queue,
                                       BLOCK);
    case READ:
        return gaspi_read(s->to_segments[0], s->to[0], rank, s->from_segments[0], s->from[0],
                          s->sizes[0], s->queue, BLOCK);
    case READ_NOTIFY:
        return gaspi_read_notify(s->to_segments[0], s->to[0], rank, s->from_segments[0], s->from[0],
                                 s->sizes[0], s->id, s->queue, BLOCK);
    case READ_LIST:
        return gaspi_read_list(s->count, s->to_segments, s->to, rank, s->from_segments, s->from,
                               s->sizes, s->queue, BLOCK);
    case READ_LIST_NOTIFY:
        return gaspi_read_list_notify(s->count, s->to_segments, s->to, rank, s->from_segments,
                                      s->from, s->sizes, s->notified, s->id, s->queue, BLOCK);
    case NOTIFY:
        return gaspi_notify(s->notified, rank, s->id, s->value, s->queue, BLOCK);
    case FETCH_ADD:
        return gaspi_atomic_fetch_add(s->notified, counter_of(s), rank, s->value, &old, BLOCK);
    case WAIT:
        return gaspi_wait(s->queue, BLOCK);
    default:
        return issue_extension(s, rank);
    }
}

static void compare(const struct stage *stage, const char *when, size_t index,
                    const uint8_t *expected, size_t offset, size_t size)
{
    if (are_same_bytes(stage->actual[index] + offset, expected, size))
        return;
    const uint8_t *actual = view_begin(stage->actual[index] + offset, size);
    size_t at = 0;
    while (at + 1 < size && actual[at] == expected[at])
        at++;
    fail(HERE, "seed %" PRIu64 ", round %u, %s: byte %zu of segment %zu is %u, not %u",
         stage->play->seed, stage->round, when, offset + at, stage->play->first_segment + index,
         actual[at], expected[at]);
}

static void finish_read(const struct stage *stage, const struct step *step)
{
    if (step->kind == READ_NOTIFY || step->kind == READ_LIST_NOTIFY)
        EQUAL(TAKE(step->notified, step->id), 1);
    else
        OK(gaspi_wait(step->queue, BLOCK));
    for (size_t i = 0; i < step->count; i++) {
        uint8_t expected[AREA / PIECES_MAX];
        produce(stage, step->member, step->from_segments[i], step->from[i], expected,
                step->sizes[i]);
        compare(stage, "after a read", index_of(stage, step->to_segments[i]), expected, step->to[i],
                step->sizes[i]);
    }
}

/* An actor's last notification covers all that it has written and notified here. */
static void check_deliveries(const struct stage *stage, unsigned actor)
{
    TAKE(stage->play->first_segment, actor * SLOTS + DONE_SLOT);
    for (size_t index = 0; index < MODEL_SEGMENTS; index++) {
        size_t inbox = strip_of(actor) + INBOX;
        compare(stage, "after a notification", index, stage->expected[index] + inbox, inbox, AREA);
        for (gaspi_notification_id_t id = actor * SLOTS; id < actor * SLOTS + PLAIN_SLOTS; id++) {
            gaspi_notification_t value;
            OK(gaspi_notify_reset((gaspi_segment_id_t)(stage->play->first_segment + index), id,
                                  &value));
            EQUAL(value, stage->expected_slots[index][id]);
        }
    }
}

static void act(unsigned thread, void *context)
{
    const struct stage *stage = context;
    const struct play *play = stage->play;
    unsigned actor = stage->own * play->threads + thread;
    for (unsigned number = 0; number < play->steps; number++) {
        struct step step = step_of(stage, actor, number);
        POST(step.queue, issue(&step, stage->members[step.member]));
        if (is_read(&step))
            finish_read(stage, &step);
        else if (step.request.done.value)
            TAKE_COUNT(step.notified, step.request.done.id, step.request.done.value);
    }
    for (unsigned member = 0; member < stage->member_count; member++) {
        gaspi_queue_id_t queue = queue_of(stage, actor, member);
        POST(queue, gaspi_notify(play->first_segment, stage->members[member],
                                 actor * SLOTS + DONE_SLOT, 1, queue, BLOCK));
    }
    for (unsigned member = 0; member < stage->member_count; member++)
        check_deliveries(stage, member * play->threads + thread);
}

static void play_round(struct stage *stage)
{
    const struct play *play = stage->play;
    for (size_t index = 0; index < MODEL_SEGMENTS; index++) {
        for (unsigned actor = 0; actor < stage->actors; actor++) {
            size_t source = strip_of(actor) + SOURCE;
            produce(stage, stage->own, (gaspi_segment_id_t)(play->first_segment + index), source,
                    stage->expected[index] + source, AREA);
            move_bytes(stage->actual[index] + source, stage->expected[index] + source, AREA);
        }
        memset(stage->expected_slots[index], 0,
               sizeof(gaspi_notification_t) * stage->actors * SLOTS);
    }
    for (unsigned actor = 0; actor < stage->actors; actor++) {
        for (unsigned number = 0; number < play->steps; number++) {
            struct step step = step_of(stage, actor, number);
            replay(stage, actor, &step);
        }
    }
    OK(gaspi_barrier(play->group, BLOCK));

    in_threads(play->threads, act, stage);
    for (gaspi_queue_id_t queue = 0; queue != MODEL_QUEUES; queue++)
        OK(gaspi_wait(queue, BLOCK));
    OK(gaspi_barrier(play->group, BLOCK));
    for (size_t index = 0; index < MODEL_SEGMENTS; index++) {
        compare(stage, "at the end", index, stage->expected[index], 0, stage->size);
        EXPECT(is_quiet((gaspi_segment_id_t)(play->first_segment + index)));
    }
}

void model_play(const struct play *play)
{
    struct stage stage = {.play = play, .members = allocate(ranks * sizeof(gaspi_rank_t))};
    OK(gaspi_group_size(play->group, &stage.member_count));
    OK(gaspi_group_ranks(play->group, stage.members));
    while (stage.members[stage.own] != me)
        stage.own++;
    stage.actors = stage.member_count * play->threads;
    stage.size = strip_of(stage.actors);

    gaspi_segment_id_t allocated = play->first_segment, bound = (gaspi_segment_id_t)(allocated + 1);
    OK(gaspi_segment_create(allocated, stage.size, play->group, BLOCK, GASPI_MEM_INITIALIZED));
    stage.actual[0] = base_of(allocated);
    stage.actual[1] = new_gpu_segment(bound, stage.size, play->group, false);
    for (size_t index = 0; index < MODEL_SEGMENTS; index++) {
        stage.copies[index] = allocate(stage.member_count * stage.size);
        stage.expected[index] = stage.copies[index] + stage.own * stage.size;
        stage.expected_slots[index] = allocate(sizeof(gaspi_notification_t) * stage.actors * SLOTS);
    }

    for (; stage.round < play->rounds; stage.round++)
        play_round(&stage);

    OK(gaspi_segment_delete(allocated));
    delete_segment(bound);
    for (size_t index = 0; index < MODEL_SEGMENTS; index++) {
        free(stage.copies[index]);
        free(stage.expected_slots[index]);
    }
    free(stage.members);
}
