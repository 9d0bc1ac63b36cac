#include "lib/coll/engine/revocation.h"

#include "lib/coll/engine/staging.h"
#include "lib/fault/detector.h"
#include "lib/net/peer.h"
#include "lib/progress/progress_thread.h"
#include "lib/state/runtime.h"

enum { RANK_BITS = 16 };

struct revocation_message {
    struct revocation by_channel[ENGINE_CHANNELS];
};

struct inquiry {
    uint64_t serial, number, channel;
};

/* With the lock. False if it is nothing new. */
static bool note(struct channel_news *news, const struct revocation *revocation)
{
    struct revocation *known = revocation->cause == CAUSE_SHRINK ? &news->shrink : &news->failure;
    if (!revocation->serial || (known->serial && known->serial <= revocation->serial))
        return false;
    *known = *revocation;
    if (!news->revoked || revocation->serial < news->revoked)
        news->revoked = revocation->serial;
    return true;
}

/* With the lock. Returns how many members are to be told. */
static unsigned choose_targets(const struct unexpected_queue *unexpected, gaspi_rank_t *targets)
{
    unsigned count = 0;
    for (unsigned distance = 1, reached = 0; distance < unexpected->size; distance *= 2) {
        if (distance <= reached)
            continue;
        for (reached = distance; reached < unexpected->size; reached++) {
            gaspi_rank_t rank =
                unexpected->members[(unexpected->position + reached) % unexpected->size];
            if (!peer_is(rank, PEER_SILENT | PEER_CORRUPT)) {
                targets[count++] = rank;
                break;
            }
        }
    }
    return count;
}

/* Unlocks. */
static void note_and_spread(struct unexpected_queue *unexpected,
                            const struct revocation_message *message)
{
    bool is_new = false;
    for (unsigned channel = 0; channel < ENGINE_CHANNELS; channel++)
        is_new |= note(&unexpected->channels[channel], &message->by_channel[channel]);
    gaspi_rank_t targets[RANK_BITS];
    unsigned count = is_new && !runtime_is_leaving() ? choose_targets(unexpected, targets) : 0;
    struct message_head head = unexpected_head(unexpected, MESSAGE_REVOCATION);
    if (is_new)
        unexpected_wake(unexpected);
    unexpected_unlock();
    if (is_new && message->by_channel[CHANNEL_GENERAL].cause == CAUSE_SHRINK)
        observers_notify(&team_endings, 0);
    while (count)
        message_send_retrying(targets[--count], head, message, sizeof *message);
}

void coll_revoke(const struct team *team)
{
    struct revocation_message message = {0};
    for (unsigned channel = 0; channel < ENGINE_CHANNELS; channel++)
        message.by_channel[channel] = (struct revocation){
            .serial = team->unexpected->channels[channel].ended + 1, .cause = CAUSE_SHRINK};
    unexpected_lock();
    note_and_spread(team->unexpected, &message);
}

bool team_has_ended(const struct team *team)
{
    /* The lock keeps the unexpected queue of a team that is not retired. */
    unexpected_lock();
    bool has_ended = team->is_retired || team->unexpected->channels[CHANNEL_GENERAL].shrink.serial;
    unexpected_unlock();
    return has_ended;
}

void collective_revoke(const struct collective *collective, struct revocation revocation)
{
    struct revocation_message message = {0};
    message.by_channel[collective->channel] = revocation;
    unexpected_lock();
    note_and_spread(collective->team->unexpected, &message);
}

/* The probe begins first, so that no member gives up before it knows whether to mark the rank. */
static void on_revocation(const struct message *message)
{
    struct revocation_message body;
    if (!message_read(message, &body, sizeof body))
        return;
    for (unsigned channel = 0; channel < ENGINE_CHANNELS; channel++) {
        const struct revocation *revocation = &body.by_channel[channel];
        if (revocation->serial && revocation->cause == CAUSE_LOSS &&
            revocation->lost < runtime.job.rank_count)
            detector_suspect_absence((gaspi_rank_t)revocation->lost);
    }
    struct unexpected_queue *unexpected = unexpected_lock_for(message);
    if (unexpected)
        note_and_spread(unexpected, &body);
}

struct revocation collective_find_revocation(const struct collective *collective, uint64_t serial)
{
    const struct channel_news *news = &collective->team->unexpected->channels[collective->channel];
    unexpected_lock();
    struct revocation revocation = news->shrink.serial - 1 < serial ? news->shrink : news->failure;
    unexpected_unlock();
    return revocation.serial <= serial ? revocation : (struct revocation){0};
}

static void tell(gaspi_rank_t rank, struct message_head head, size_t channel,
                 struct revocation revocation)
{
    struct revocation_message message = {0};
    message.by_channel[channel] = revocation;
    head.type = MESSAGE_REVOCATION;
    if (revocation.serial)
        message_send_retrying(rank, head, &message, sizeof message);
}

void collective_inquire(struct collective *collective, gaspi_rank_t rank)
{
    struct message_head head = unexpected_head(collective->team->unexpected, MESSAGE_INQUIRY);
    struct inquiry inquiry = {collective->serial, ++collective->inquiries, collective->channel};
    tell(rank, head, inquiry.channel, collective_find_revocation(collective, inquiry.serial));
    message_send_retrying(rank, head, &inquiry, sizeof inquiry);
}

static void find_attended(const struct unexpected_queue *unexpected, struct inquiry_answer *answer)
{
    for (unsigned channel = 0; channel < ENGINE_CHANNELS; channel++) {
        const struct channel_news *news = &unexpected->channels[channel];
        uint64_t begun = news->begun;
        if (channel != answer->channel && begun > news->ended && !news->is_unattended &&
            !news->revoked) {
            answer->attended_channel = channel;
            answer->attended_serial = begun;
        }
    }
}

/* A revocation may have missed the inquirer, as a member without the team passes none on. */
static void on_inquiry(const struct message *message)
{
    struct inquiry inquiry;
    if (!message_read(message, &inquiry, sizeof inquiry) || inquiry.channel >= ENGINE_CHANNELS ||
        runtime_is_leaving())
        return;
    struct inquiry_answer answer;
    memset(&answer, 0, sizeof answer);
    answer.inquiry = inquiry.number;
    answer.channel = (uint32_t)inquiry.channel;
    struct unexpected_queue *unexpected = unexpected_lock_for(message);
    if (unexpected) {
        const struct channel_news *news = &unexpected->channels[inquiry.channel];
        struct revocation revocation = news->shrink.serial ? news->shrink : news->failure;
        /* Pairs with the store in engine_count. */
        uint64_t begun = atomic_load_explicit(&news->begun, memory_order_acquire);
        answer.has_begun = begun >= inquiry.serial;
        if (answer.has_begun && inquiry.channel < MIXED_CHANNELS &&
            begun - inquiry.serial < BARRIER_INTERVAL + BARRIER_INTERVAL / 2)
            answer.signature =
                unexpected->history[inquiry.channel][inquiry.serial % HISTORY_LENGTH];
        find_attended(unexpected, &answer);
        unexpected_unlock();
        tell(message->sender, message->head, inquiry.channel, revocation);
    } else {
        unexpected_recall(message, inquiry.serial, &answer);
    }
    answer.is_writing = stagings_may_write_to(message->sender);
    struct message_head head = message->head;
    head.type = MESSAGE_INQUIRY_ANSWER;
    message_send_retrying(message->sender, head, &answer, sizeof answer);
}

static void on_answer(const struct message *message)
{
    struct inquiry_answer answer;
    if (!message_read(message, &answer, sizeof answer) || answer.channel >= ENGINE_CHANNELS)
        return;
    struct unexpected_queue *unexpected = unexpected_lock_for(message);
    if (!unexpected)
        return;
    struct inquiry_answer *latest = &unexpected->channels[answer.channel].answer;
    if (answer.inquiry > latest->inquiry)
        *latest = answer;
    unexpected_wake(unexpected);
    unexpected_unlock();
}

bool collective_find_answer(const struct collective *collective, struct inquiry_answer *answer)
{
    unexpected_lock();
    *answer = collective->team->unexpected->channels[collective->channel].answer;
    unexpected_unlock();
    return answer->inquiry == collective->inquiries;
}

static void wake_all(struct progress_task *task)
{
    (void)task;
    unexpected_wake_all();
}

static void on_peer_change(unsigned rank)
{
    static struct progress_task waking = {.run = wake_all};
    (void)rank;
    progress_request(&waking);
}

void revocations_open(void)
{
    static struct observer observer = {.notify = on_peer_change};
    observers_add(&peers.on_change, &observer);
    message_register(MESSAGE_REVOCATION, on_revocation);
    message_register(MESSAGE_INQUIRY, on_inquiry);
    message_register(MESSAGE_INQUIRY_ANSWER, on_answer);
}
