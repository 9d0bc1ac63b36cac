#include "lib/coll/schedule.h"

#include "common/common.h"

static void add(struct schedule *schedule, enum action action, unsigned peer, size_t first,
                size_t count)
{
    schedule->steps[schedule->length++] = (struct step){
        .action = (uint16_t)action, .peer = (uint16_t)peer, .first = first, .count = count};
}

void schedule_barrier(struct schedule *schedule, unsigned self, unsigned count)
{
    schedule->length = 0;
    for (unsigned distance = 1; distance < count; distance *= 2) {
        add(schedule, ACTION_SEND, (self + distance) % count, 0, 0);
        add(schedule, ACTION_RECEIVE, (self + count - distance) % count, 0, 0);
    }
}

void schedule_broadcast(struct schedule *schedule, unsigned self, unsigned count, unsigned root,
                        uint32_t elements)
{
    schedule->length = 0;
    unsigned place = (self + count - root) % count;
    for (unsigned distance = 1; distance < count; distance *= 2) {
        if (place < distance && place + distance < count)
            add(schedule, ACTION_SEND, (self + distance) % count, 0, elements);
        else if (place >= distance && place < 2 * distance)
            add(schedule, ACTION_RECEIVE, (self + count - distance) % count, 0, elements);
    }
}

/* Who holds the data of the participants from `first` up to `end`. */
static unsigned holder_of(unsigned first, unsigned end, unsigned root)
{
    return first <= root && root < end ? root : first;
}

void schedule_gather(struct schedule *schedule, unsigned self, unsigned count, unsigned root)
{
    schedule->length = 0;
    for (unsigned span = 1; span < count; span *= 2) {
        unsigned own = self & ~(span - 1);
        unsigned other = own ^ span;
        if (other >= count)
            continue;
        unsigned peer = holder_of(other, other + span, root);
        if (holder_of(own & ~span, (own | span) + span, root) == self) {
            add(schedule, ACTION_RECEIVE, peer, other, smaller(span, count - other));
        } else {
            add(schedule, ACTION_SEND, peer, own, smaller(span, count - own));
            return;
        }
    }
}

void schedule_scatter(struct schedule *schedule, unsigned self, unsigned count, unsigned root)
{
    struct schedule gather;
    schedule_gather(&gather, self, count, root);
    schedule->length = 0;
    for (unsigned left = gather.length; left; left--) {
        const struct step *step = &gather.steps[left - 1];
        add(schedule, step->action == ACTION_SEND ? ACTION_RECEIVE : ACTION_SEND, step->peer,
            step->first, step->count);
    }
}

void schedule_reduce(struct schedule *schedule, unsigned self, unsigned count, unsigned root,
                     uint32_t elements)
{
    schedule_gather(schedule, self, count, root);
    for (struct step *step = schedule->steps; step < schedule->steps + schedule->length; step++) {
        if (step->action == ACTION_RECEIVE)
            step->action =
                step->peer < self ? ACTION_COMBINE_THEIRS_FIRST : ACTION_COMBINE_OURS_FIRST;
        step->first = 0;
        step->count = elements;
    }
}

/* In turn t, the partners are those whose numbers add up to t. */
bool schedule_alltoall(struct schedule *schedule, unsigned self, unsigned count, unsigned width,
                       size_t batch)
{
    schedule->length = 0;
    size_t first = batch * width;
    for (enum action action = ACTION_SEND; action <= ACTION_RECEIVE; action++) {
        for (size_t turn = first; turn < smaller(first + width, count); turn++) {
            unsigned partner = (unsigned)((turn + count - self) % count);
            if (partner != self)
                add(schedule, action, partner, (action == ACTION_SEND ? 0 : count) + partner, 1);
        }
    }
    return first < count;
}

void schedule_scan(struct schedule *schedule, unsigned self, unsigned count, uint32_t elements)
{
    schedule->length = 0;
    for (unsigned distance = 1; distance < count; distance *= 2) {
        if (self + distance < count)
            add(schedule, ACTION_SEND, self + distance, 0, elements);
        if (self >= distance)
            add(schedule, ACTION_COMBINE_THEIRS_FIRST, self - distance, 0, elements);
    }
}

unsigned schedule_end_of_round(const struct schedule *schedule, unsigned start)
{
    unsigned end = start;
    while (end < schedule->length && schedule->steps[end].action == ACTION_SEND)
        end++;
    while (end < schedule->length && schedule->steps[end].action == ACTION_RECEIVE)
        end++;
    return end + (end < schedule->length && schedule->steps[end].action != ACTION_SEND);
}

void schedule_stretch(struct schedule *schedule, const unsigned *bounds)
{
    for (struct step *step = schedule->steps; step < schedule->steps + schedule->length; step++) {
        step->count = bounds[step->first + step->count] - bounds[step->first];
        step->first = bounds[step->first];
    }
}

/* A range that passes the end goes on at the start. */
static void add_wrapping(struct schedule *schedule, enum action action, unsigned peer,
                         unsigned first, unsigned length, unsigned count)
{
    unsigned overhang = first + length > count ? first + length - count : 0;
    add(schedule, action, peer, first, length - overhang);
    if (overhang)
        add(schedule, action, peer, 0, overhang);
}

void schedule_allgather(struct schedule *schedule, unsigned self, unsigned count)
{
    schedule->length = 0;
    for (unsigned held = 1; held < count; held *= 2) {
        unsigned length = held < count - held ? held : count - held;
        unsigned source = (self + held) % count;
        add_wrapping(schedule, ACTION_SEND, (self + count - held) % count, self, length, count);
        add_wrapping(schedule, ACTION_RECEIVE, source, source, length, count);
    }
}

/* The root has everything, so it takes no part in the allgather but to send. */
void schedule_broadcast_split(struct schedule *schedule, unsigned self, unsigned count,
                              unsigned root, uint32_t elements)
{
    struct schedule allgather;
    schedule_scatter(schedule, self, count, root);
    schedule_allgather(&allgather, self, count);
    for (const struct step *step = allgather.steps; step < allgather.steps + allgather.length;
         step++)
        if ((step->action == ACTION_SEND ? step->peer : self) != root)
            schedule->steps[schedule->length++] = *step;
    for (struct step *step = schedule->steps; step < schedule->steps + schedule->length; step++) {
        size_t end = (step->first + step->count) * elements / count;
        step->first = step->first * elements / count;
        step->count = end - step->first;
    }
}

/* Recursive doubling needs a power of two, so the first participants pair up, and the even one of
 * each pair stands in for both. */
struct hypercube {
    unsigned size, pairs;
    unsigned corner; /* this participant's */
    bool is_paired;
};

static unsigned participant_at(const struct hypercube *cube, unsigned corner)
{
    return corner < cube->pairs ? 2 * corner : corner + cube->pairs;
}

/* False if the schedule is complete, as the partner does the rest. */
static bool enter_cube(struct schedule *schedule, struct hypercube *cube, unsigned self,
                       unsigned count, uint32_t elements)
{
    schedule->length = 0;
    cube->size = 1;
    while (2 * cube->size <= count)
        cube->size *= 2;
    cube->pairs = count - cube->size;
    cube->is_paired = self < 2 * cube->pairs;
    cube->corner = cube->is_paired ? self / 2 : self - cube->pairs;
    if (cube->is_paired && self % 2) {
        add(schedule, ACTION_SEND, self - 1, 0, elements);
        add(schedule, ACTION_RECEIVE, self - 1, 0, elements);
        return false;
    }
    if (cube->is_paired)
        add(schedule, ACTION_COMBINE_OURS_FIRST, self + 1, 0, elements);
    return true;
}

static enum action combining(const struct hypercube *cube, unsigned bit)
{
    return cube->corner & bit ? ACTION_COMBINE_THEIRS_FIRST : ACTION_COMBINE_OURS_FIRST;
}

void schedule_allreduce_whole(struct schedule *schedule, unsigned self, unsigned count,
                              uint32_t elements)
{
    struct hypercube cube;
    bool is_in_cube = enter_cube(schedule, &cube, self, count, elements);
    uint16_t level = 1;
    for (unsigned bit = 1; bit < cube.size; bit *= 2, level++) {
        if (!is_in_cube)
            continue;
        unsigned partner = participant_at(&cube, cube.corner ^ bit);
        add(schedule, ACTION_SEND, partner, 0, elements);
        schedule->steps[schedule->length - 1].level = level;
        add(schedule, combining(&cube, bit), partner, 0, elements);
        schedule->steps[schedule->length - 1].level = level;
    }
    if (is_in_cube && cube.is_paired)
        add(schedule, ACTION_SEND, self + 1, 0, elements);
    if (cube.is_paired)
        schedule->steps[schedule->length - 1].level = level;
}

void schedule_allreduce_split(struct schedule *schedule, unsigned self, unsigned count,
                              uint32_t elements)
{
    struct hypercube cube;
    if (!enter_cube(schedule, &cube, self, count, elements))
        return;
    unsigned halving_start = schedule->length;
    uint32_t first = 0;
    uint32_t kept = elements;
    for (unsigned bit = 1; bit < cube.size; bit *= 2) {
        unsigned partner = participant_at(&cube, cube.corner ^ bit);
        uint32_t lower = kept / 2;
        if (cube.corner & bit) {
            add(schedule, ACTION_SEND, partner, first, lower);
            first += lower;
            kept -= lower;
        } else {
            add(schedule, ACTION_SEND, partner, first + lower, kept - lower);
            kept = lower;
        }
        add(schedule, combining(&cube, bit), partner, first, kept);
    }
    /* The allgather retraces the steps of the reduce-scatter. */
    for (unsigned end = schedule->length; end > halving_start; end -= 2) {
        struct step given = schedule->steps[end - 2];
        struct step combined = schedule->steps[end - 1];
        add(schedule, ACTION_SEND, combined.peer, combined.first, combined.count);
        add(schedule, ACTION_RECEIVE, given.peer, given.first, given.count);
    }
    if (cube.is_paired)
        add(schedule, ACTION_SEND, self + 1, 0, elements);
}
