/* The input is a series of messages to the real core, and of calls that use what they bring.
 *
 * The only transport and the launcher are made up here, and each rank has a host of its own. So no
 * pid or descriptor in a message is ever used, and an order to die only ends its step. */
#include <GASPI_Ext.h>
#include <setjmp.h>

#include "lib/bootstrap/bootstrap.h"
#include "lib/inbox/handler.h"
#include "lib/memory/file/file_sync.h"
#include "lib/memory/remote_segment.h"
#include "lib/net/message.h"
#include "lib/net/peer.h"
#include "lib/rma/gpu/chunk.h"
#include "lib/rma/loan.h"
#include "lib/rma/offer.h"
#include "lib/rma/request/typed_atomic.h"
#include "lib/runtime/shutdown.h"
#include "lib/state/config.h"
#include "lib/state/runtime.h"
#include "tests/fuzz/fake_progress.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/lock_model.h"

enum { RANKS = 3, STEPS_MAX = 60, ELEMENTS = 3 };
enum { WORDS_ID, INBOX_ID, COLLECTIVE_ID, LOCK_ID, WORDS_SIZE = 36, INBOX_SIZE = 24 };
enum step { RAW, MESSAGE, ATOMIC, CALL, RECEIVE, WAIT, TYPED_ATOMIC, LOCK, STEP_KINDS };

_Static_assert((int)RANKS == LOCK_MODEL_RANKS && (int)STEPS_MAX < LOCK_MODEL_CALLS,
               "the lock's model has room");

struct offer {
    gaspi_rank_t sender;
    uint64_t call;
    struct input body;
};

static char *words, *inbox; /* the memory of two segments */
static jmp_buf killed;

static struct {
    char words[WORDS_SIZE];
    struct offer offers[STEPS_MAX];
    size_t offer_count;
    bool may_be_corrupt[RANKS];
    struct lock_model lock;
    bool is_lock_spoiled; /* by an atomic on its bytes; it must then only do no harm */
} model;

static struct {
    uint64_t subjects[MESSAGE_TYPE_COUNT]; /* the last of each type */
    unsigned answer_count;
    gaspi_rank_t answered;
    gaspi_return_t status;
    uint64_t value;
    struct lock_reply replies[LOCK_MODEL_CALLS]; /* the first `answer_count` */
} sent;

gaspi_return_t __wrap_bootstrap_join(const gaspi_config_t *configuration,
                                     struct futex_event *wakeup, const struct job **job)
{
    (void)configuration, (void)wakeup;
    static const gaspi_rank_t host_of[RANKS] = {0, 1, 2};
    static const struct job made_up = {
        .rank_count = RANKS, .local_count = 1, .host_count = RANKS, .host_of = host_of};
    *job = &made_up;
    return GASPI_SUCCESS;
}

gaspi_return_t __wrap_bootstrap_publish(const void *record, size_t size, struct futex_event *wakeup)
{
    (void)record, (void)size, (void)wakeup;
    return GASPI_SUCCESS;
}

gaspi_return_t __wrap_bootstrap_is_complete(void)
{
    return GASPI_SUCCESS;
}

void __wrap_bootstrap_report_ends(void (*ended)(gaspi_rank_t rank, enum exit_state state))
{
    (void)ended;
}

void __wrap_bootstrap_announce_kill(void)
{
    longjmp(killed, 1);
}

static gaspi_return_t open_transport(struct transport *transport, void *address, size_t *size)
{
    (void)transport, (void)address;
    *size = 1;
    return GASPI_SUCCESS;
}

static void close_transport(struct transport *transport)
{
    (void)transport;
}

static void require_peer(gaspi_rank_t rank)
{
    REQUIRE(rank > 0 && rank < RANKS);
}

static bool act(struct transport *transport, gaspi_rank_t rank, enum peer_action action)
{
    (void)transport;
    require_peer(rank);
    return action == PEER_ACTION_WATCH || action == PEER_ACTION_ABANDON;
}

static gaspi_return_t send_message(struct lane *lane, const struct request *request)
{
    const struct message_head *head = request->head;
    const void *body = request->body;
    size_t size = request->body_size;
    gaspi_rank_t rank = request->rank;
    require_peer(rank);
    REQUIRE(request->opcode == OPCODE_SEND && lane == &lane->transport->control);
    REQUIRE(request->head_size + size <= MESSAGE_MAX && head->type < MESSAGE_TYPE_COUNT);
    REQUIRE(head->type != MESSAGE_KILL);
    free(copy_of(body, size));
    sent.subjects[head->type] = head->subject;
    if (head->type == MESSAGE_REPLY) {
        REQUIRE(size == sizeof sent.value);
        memcpy(&sent.value, body, size);
        has_accepted = true;
        sent.replies[sent.answer_count++ % LOCK_MODEL_CALLS] =
            (struct lock_reply){rank, head->subject, head->detail};
        sent.answered = rank;
        sent.status = head->detail;
    }
    return GASPI_SUCCESS;
}

static struct remote_segment *attach(struct transport *transport, gaspi_rank_t rank,
                                     const struct descriptor *descriptor)
{
    (void)transport, (void)descriptor;
    require_peer(rank);
    return calloc(1, sizeof(struct remote_segment));
}

static bool deregister_region(struct transport *transport, struct region *region)
{
    (void)transport, (void)region;
    return true;
}

static const struct transport made_up_transport = {
    .name = "made-up",
    .capabilities = CAN_WAKE_WAITERS | CAN_COMPLETE_VISIBLY | CAN_SET_NOTIFICATIONS,
    .post = send_message,
    .deregister_region = deregister_region,
    .attach = attach,
    .act = act,
    .open = open_transport,
    .close = close_transport,
};
const struct transport *const transports[] = {&made_up_transport, NULL};

static void drop_offer(size_t index)
{
    memmove(model.offers + index, model.offers + index + 1,
            (--model.offer_count - index) * sizeof *model.offers);
}

static void check_atomic(struct input body)
{
    struct atomic_operands operands;
    uint64_t word;
    take_value(&body, &operands, sizeof operands);
    model.is_lock_spoiled |= operands.segment == LOCK_ID && sent.status == GASPI_SUCCESS;
    bool is_valid = operands.segment == WORDS_ID &&
                    operands.generation == regions[WORDS_ID]->descriptor.generation &&
                    operands.offset <= WORDS_SIZE - sizeof word && operands.offset % 8 == 0 &&
                    operands.kind <= ATOMIC_COMPARE_SWAP;
    if (!is_valid)
        return; /* it must then leave that segment alone */
    memcpy(&word, model.words + operands.offset, sizeof word);
    REQUIRE(sent.status == GASPI_SUCCESS && sent.value == word);
    if (operands.kind == ATOMIC_FETCH_ADD)
        word += operands.operand;
    else if (word == operands.operand)
        word = operands.desired;
    memcpy(model.words + operands.offset, &word, sizeof word);
}

static void check_typed_atomic(struct input body)
{
    struct typed_operands operands;
    take_value(&body, &operands, sizeof operands);
    model.is_lock_spoiled |= operands.segment == LOCK_ID && sent.status == GASPI_SUCCESS;
    if (operands.segment != WORDS_ID)
        return;
    size_t size = operands.type > GASPI_TYPE_FLOAT ? 8 : 4;
    bool combines = operands.operation < GASPIX_OP_REPLACE;
    const struct kernel *kernel = kernel_find_extension(operands.operation, operands.type);
    bool is_valid = operands.generation == regions[WORDS_ID]->descriptor.generation &&
                    operands.offset <= WORDS_SIZE - size && operands.offset % size == 0 &&
                    operands.type <= GASPI_TYPE_ULONG &&
                    (combines ? kernel != NULL : operands.operation <= GASPIX_OP_COMPARE_SWAP);
    REQUIRE((sent.status == GASPI_SUCCESS) == is_valid);
    if (!is_valid)
        return;
    char *element = model.words + operands.offset;
    uint64_t old = 0;
    memcpy(&old, element, size);
    REQUIRE(sent.value == old);
    if (combines)
        kernel->combine(element, element, &operands.operand, 1);
    else if (operands.operation == GASPIX_OP_REPLACE ||
             (operands.operation == GASPIX_OP_COMPARE_SWAP && old == operands.expected))
        memcpy(element, &operands.operand, size);
}

/* One message can grant many claims. Only LOCK_ID has room for a lock. */
static void check_lock_replies(gaspi_rank_t sender, struct message_head head, struct input body)
{
    struct lock_call call;
    bool is_whole = body.size == sizeof call;
    take_value(&body, &call, sizeof call);
    if (head.type == MESSAGE_LOCK_WITHDRAWAL) {
        lock_model_withdraw(&model.lock, sender, head.subject);
    } else if (!is_whole || call.segment >= LIBRARY_SEGMENT || call.step > LOCK_RELEASE) {
        model.lock.reply_count = 0;
    } else if (call.segment == LOCK_ID && call.offset == 0 &&
               call.generation == regions[LOCK_ID]->descriptor.generation) {
        lock_model_call(&model.lock, sender, head.subject, call.step);
    } else {
        REQUIRE(sent.answer_count == 1 && sent.answered == sender && sent.status != GASPI_SUCCESS);
        return;
    }
    REQUIRE(model.is_lock_spoiled || sent.answer_count == model.lock.reply_count);
    for (size_t i = 0; !model.is_lock_spoiled && i < sent.answer_count; i++) {
        const struct lock_reply *actual = &sent.replies[i], *expected = &model.lock.replies[i];
        REQUIRE(actual->rank == expected->rank && actual->rpc == expected->rpc &&
                actual->status == expected->status);
    }
}

/* The packet's bytes that the handler has not got yet. */
static struct input unhandled;

/* Skips counts. False at the end, or at a record that is cut short. */
static bool take_record(struct input *body)
{
    for (struct packet_record head; unhandled.size >= RECORD_ALIGNMENT;) {
        take_value(&unhandled, &head, sizeof head);
        size_t padded = round_up(sizeof head + head.size, RECORD_ALIGNMENT) - sizeof head;
        if (padded > unhandled.size)
            break;
        *body = (struct input){take_part(&unhandled, padded).bytes, head.size};
        if (!head.is_count)
            return true;
    }
    return false;
}

static void check_record(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    struct input body;
    REQUIRE(sender == *(gaspi_rank_t *)state && (uintptr_t)data % RECORD_ALIGNMENT == 0);
    REQUIRE(take_record(&body) && are_equal(data, size, body.bytes, body.size));
}

/* This thread runs the handler, and the packet is then answered if it asks for that. */
static void check_packet(gaspi_rank_t sender, struct message_head head, struct input body)
{
    unsigned id = packet_inbox(&head);
    if (id < INBOXES) {
        unhandled = body;
        REQUIRE(inbox_set_handler(id, check_record, &sender) == GASPI_SUCCESS);
        REQUIRE(handlers_take_turn() == (body.size > 0) && !take_record(&body));
        REQUIRE(inbox_set_handler(id, NULL, NULL) == GASPI_SUCCESS);
    }
    REQUIRE(!handlers_have_work() && inbox_find_unserved() == INBOXES);
    REQUIRE(id > COUNTS_ONLY || !head.subject || sent.subjects[MESSAGE_RECEIPT] == head.subject);
}

/* Follows a message in the model, and returns whether it calls for an answer. */
static bool follow(gaspi_rank_t sender, struct message_head head, struct input body)
{
    switch (head.type) {
    case MESSAGE_PING:
        return true;
    case MESSAGE_REGISTER:
        return body.size == sizeof(struct descriptor);
    case MESSAGE_SYNC:
        return body.size == sizeof(struct sync_request);
    case MESSAGE_ATOMIC:
        if (body.size == sizeof(struct atomic_operands))
            check_atomic(body);
        return body.size == sizeof(struct atomic_operands);
    case MESSAGE_TYPED_ATOMIC:
        if (body.size == sizeof(struct typed_operands))
            check_typed_atomic(body);
        return body.size == sizeof(struct typed_operands);
    case MESSAGE_LOCK_HOLDER_LOST:
        if (head.subject > 0 && head.subject < RANKS)
            model.may_be_corrupt[head.subject] = true;
        return false;
    case MESSAGE_OFFER:
        if (head.detail == OFFER_LENDS)
            return false;
        model.offers[model.offer_count++] = (struct offer){sender, head.subject, body};
        return false;
    case MESSAGE_PACKET:
        check_packet(sender, head, body);
        return false;
    case MESSAGE_RETRACT:
        for (size_t i = 0; i < model.offer_count; i++) {
            if (model.offers[i].sender == sender && model.offers[i].call == head.subject) {
                drop_offer(i);
                return true;
            }
        }
        return false;
    default: /* A suspicion, in particular, marks nobody. */
        return false;
    }
}

/* False if it has killed. */
static bool survives(gaspi_rank_t sender, const char *bytes, size_t size)
{
    if (setjmp(killed))
        return false;
    message_deliver(sender, bytes, size, -1);
    return true;
}

/* At an odd address, which transports may use. */
static void deliver(gaspi_rank_t sender, struct message_head head, struct input body)
{
    /* The made-up transport cannot read a loan, so only malformed ones are offered. */
    if (head.type == MESSAGE_OFFER && head.detail == OFFER_LENDS &&
        body.size == sizeof(struct loan))
        body.size--;
    char *bytes = malloc(1 + sizeof head + body.size);
    REQUIRE(bytes);
    memcpy(mempcpy(bytes + 1, &head, sizeof head), body.bytes, body.size);
    /* The model has no staged writes. Reads have the same checks. */
    if (head.type == MESSAGE_CHUNK && body.size && body.bytes[0] <= CHUNK_ADD)
        bytes[1 + sizeof head] = CHUNK_READ;
    sent.answer_count = 0;
    message_deliver(sender, bytes + 1, smaller(body.size, sizeof head - 1), -1); /* is too short */
    REQUIRE(survives(sender, bytes + 1, sizeof head + body.size) == (head.type != MESSAGE_KILL));
    free(bytes);
    if (head.type == MESSAGE_LOCK || head.type == MESSAGE_LOCK_WITHDRAWAL) {
        check_lock_replies(sender, head, body);
        return;
    }
    REQUIRE(sent.answer_count == follow(sender, head, body));
    REQUIRE(!sent.answer_count ||
            (sent.answered == sender && sent.subjects[MESSAGE_REPLY] == head.subject));
}

/* Generations count on from one input to the next, so the input has them relative to a real one. */
static void deliver_atomic(gaspi_rank_t sender, struct input *input)
{
    struct atomic_operands operands;
    take_value(input, &operands, sizeof operands);
    operands.generation += regions[WORDS_ID]->descriptor.generation;
    deliver(sender, (struct message_head){.type = MESSAGE_ATOMIC},
            (struct input){(uint8_t *)&operands, sizeof operands});
}

static void deliver_typed_atomic(gaspi_rank_t sender, struct input *input)
{
    struct typed_operands operands;
    take_value(input, &operands, sizeof operands);
    operands.generation += regions[WORDS_ID]->descriptor.generation;
    deliver(sender, (struct message_head){.type = MESSAGE_TYPED_ATOMIC},
            (struct input){(uint8_t *)&operands, sizeof operands});
}

/* A call or a withdrawal that is likely to make sense. */
static void deliver_lock_message(gaspi_rank_t sender, struct input *input)
{
    uint8_t bits = take_byte(input);
    struct lock_call call = {.generation = regions[LOCK_ID]->descriptor.generation,
                             .segment = LOCK_ID,
                             .step = bits & 3};
    struct message_head head = {.type = call.step > LOCK_RELEASE ? MESSAGE_LOCK_WITHDRAWAL
                                                                 : MESSAGE_LOCK,
                                .subject = bits >> 2 & 7};
    if (bits >> 5 == 7)
        take_value(input, &call.offset, sizeof call.offset);
    deliver(sender, head, (struct input){(uint8_t *)&call, sizeof call});
}

static void receive(void)
{
    gaspi_rank_t sender;
    gaspi_return_t status = gaspi_passive_receive(INBOX_ID, 0, &sender, INBOX_SIZE, GASPI_TEST);
    const struct offer *offer = model.offers;
    REQUIRE(status == (!model.offer_count              ? GASPI_TIMEOUT
                       : offer->body.size > INBOX_SIZE ? GASPI_ERR_INV_COMMSIZE
                                                       : GASPI_SUCCESS));
    if (status != GASPI_SUCCESS)
        return;
    REQUIRE(sender == offer->sender && memcmp(inbox, offer->body.bytes, offer->body.size) == 0);
    REQUIRE(sent.answered == sender && sent.subjects[MESSAGE_REPLY] == offer->call);
    drop_offer(0);
}

static gaspi_return_t look_at(gaspi_segment_id_t id, gaspi_rank_t rank)
{
    struct remote_segment *remote;
    rcu_read_lock();
    gaspi_return_t status = remote_segment_get(id, rank, &remote);
    REQUIRE(status != GASPI_SUCCESS || (remote->rank == rank && remote->descriptor.id == id));
    rcu_read_unlock();
    return status;
}

static gaspi_return_t call(gaspi_rank_t rank, uint8_t choice)
{
    static int values[ELEMENTS];
    static int sums[ELEMENTS];
    switch (choice % 8) {
    case 0:
        return gaspi_proc_ping(rank, GASPI_TEST);
    case 1:
        return gaspi_segment_register(WORDS_ID, rank, GASPI_TEST);
    case 2:
        return gaspi_passive_send(INBOX_ID, 0, rank, INBOX_SIZE, GASPI_TEST);
    case 3:
        return gaspi_passive_queue_purge(GASPI_TEST);
    case 4:
        return gaspi_barrier(GASPI_GROUP_ALL, GASPI_TEST);
    case 5:
        return gaspi_allreduce(values, sums, ELEMENTS, GASPI_OP_SUM, GASPI_TYPE_INT,
                               GASPI_GROUP_ALL, GASPI_TEST);
    case 6:
        return gaspi_segment_create(COLLECTIVE_ID, 1, GASPI_GROUP_ALL, GASPI_TEST, 0);
    default:
        return look_at(choice / 8, rank);
    }
}

static void take_step(struct input *input)
{
    uint8_t choice = take_byte(input);
    gaspi_rank_t rank = 1 + choice % 2;
    enum step step = choice / 2 % STEP_KINDS;
    struct message_head head = {0};
    if (step == RAW) {
        take_value(input, &head, sizeof head);
        deliver(rank, head, take_part(input, take_byte(input)));
    } else if (step == MESSAGE) {
        /* About something that this rank has sent. */
        head.type = take_byte(input) % MESSAGE_TYPE_COUNT;
        head.subject = sent.subjects[take_byte(input) % MESSAGE_TYPE_COUNT];
        head.detail = take_byte(input) - 1;
        deliver(rank, head, take_part(input, take_byte(input)));
    } else if (step == ATOMIC) {
        deliver_atomic(rank, input);
    } else if (step == TYPED_ATOMIC) {
        deliver_typed_atomic(rank, input);
    } else if (step == LOCK) {
        deliver_lock_message(rank, input);
    } else if (step == CALL) {
        model.may_be_corrupt[rank] |= call(rank, take_byte(input)) == GASPI_ERROR;
    } else if (step == RECEIVE) {
        receive();
    } else {
        fake_progress_pass_time();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    memset(&model, 0, sizeof model);
    memset(&sent, 0, sizeof sent);
    words = copy_of(model.words, WORDS_SIZE);
    inbox = copy_of(model.words, INBOX_SIZE);
    REQUIRE(unsetenv("GASPI_TRANSPORT") == 0 && gaspi_proc_init(GASPI_BLOCK) == GASPI_SUCCESS);
    runtime.pid = 0; /* leaves nothing to do at exit */
    REQUIRE(gaspi_segment_bind(WORDS_ID, words, WORDS_SIZE, 0) == GASPI_SUCCESS);
    REQUIRE(gaspi_segment_bind(INBOX_ID, inbox, INBOX_SIZE, 0) == GASPI_SUCCESS);
    char *lock = calloc(1, GASPIX_LOCK_SIZE);
    REQUIRE(lock && gaspi_segment_bind(LOCK_ID, lock, GASPIX_LOCK_SIZE, 0) == GASPI_SUCCESS);

    struct input input = {bytes, size};
    for (unsigned steps = 0; steps < STEPS_MAX && input.size > 0; steps++) {
        take_step(&input);
        fake_progress_work();
        REQUIRE(memcmp(words, model.words, WORDS_SIZE) == 0);
        for (unsigned rank = 0; rank < RANKS; rank++)
            REQUIRE(model.may_be_corrupt[rank] || !peer_is((gaspi_rank_t)rank, PEER_CORRUPT));
    }

    shutdown_free_all();
    config_freeze(false);
    runtime.phase = PHASE_DOWN;
    free(words);
    free(inbox);
    free(lock);
    return 0;
}
