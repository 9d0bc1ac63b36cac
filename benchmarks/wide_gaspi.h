#include <GASPIX_RMA.h>

#define OK(call) expect((call) == GASPI_SUCCESS, #call)
#define POST(...) OK(gaspix_post(&(gaspix_request_t){.rank = peer, __VA_ARGS__}, 0, GASPI_BLOCK))
#define ALL GASPI_GROUP_ALL

enum { LOCKED = 3 };    /* a segment: a lock, then what it guards */
enum { FACE = WINDOW }; /* a notification */

static void start_up(void)
{
    gaspi_rank_t rank;
    gaspi_pointer_t owned, locked;
    OK(gaspi_proc_init(GASPI_BLOCK));
    OK(gaspi_proc_rank(&rank));
    OK(gaspi_segment_create(OWNED, 2 * HALF, ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    OK(gaspi_segment_use(BOUND, memory[BOUND], 2 * HALF, ALL, GASPI_BLOCK, 0));
    OK(gaspi_segment_create(LOCKED, 4 * KIB, ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    OK(gaspi_segment_ptr(OWNED, &owned));
    OK(gaspi_segment_ptr(LOCKED, &locked));
    me = rank;
    memory[OWNED] = owned;
    locked_memory = (char *)locked + GASPIX_LOCK_SIZE;
}

static void shut_down(void)
{
    OK(gaspi_proc_term(GASPI_BLOCK));
}
static void barrier(void)
{
    OK(gaspi_barrier(ALL, GASPI_BLOCK));
}

static void start_send(enum space space, size_t at, size_t bytes, int slot)
{
    OK(gaspi_write_notify(space, at, peer, space, HALF + at, bytes, slot, 1, 0, GASPI_BLOCK));
}

static void finish_sends(int count)
{
    (void)count, OK(gaspi_wait(0, GASPI_BLOCK));
}

static void receive_all(enum space space, size_t stride, size_t bytes, int count)
{
    gaspi_notification_id_t id;
    (void)stride, (void)bytes;
    for (int slot = 0; slot < count; slot++) {
        OK(gaspi_notify_waitsome(space, slot, 1, &id, GASPI_BLOCK));
        OK(gaspi_notify_reset(space, id, NULL));
    }
}

static void send_message(size_t bytes)
{
    OK(gaspi_passive_send(OWNED, 0, peer, bytes, GASPI_BLOCK));
}

static void receive_message(size_t bytes)
{
    gaspi_rank_t sender;
    OK(gaspi_passive_receive(OWNED, HALF, &sender, bytes, GASPI_BLOCK));
}

static void start_get(size_t at, size_t bytes)
{
    OK(gaspi_read(OWNED, HALF + at, peer, OWNED, at, bytes, 0, GASPI_BLOCK));
}
static void finish_gets(void)
{
    OK(gaspi_wait(0, GASPI_BLOCK));
}

static double sum(double own)
{
    double total;
    OK(gaspi_allreduce(&own, &total, 1, GASPI_OP_SUM, GASPI_TYPE_DOUBLE, ALL, GASPI_BLOCK));
    return total;
}

static void create_and_delete(size_t bytes)
{
    OK(gaspi_segment_create(2, bytes, ALL, GASPI_BLOCK, GASPI_MEM_UNINITIALIZED));
    barrier(); /* MPI_Win_free synchronises too */
    OK(gaspi_segment_delete(2));
}

static void send_face(size_t bytes, size_t stride)
{
    POST(.action = GASPIX_WRITE, .local = {OWNED, 0, {stride}}, .remote = {OWNED, HALF, {stride}},
         .size = bytes, .repeat = {BLOCKS}, .arrived = {OWNED, FACE, 1});
    OK(gaspi_wait(0, GASPI_BLOCK));
}

static void receive_face(size_t bytes, size_t stride)
{
    (void)bytes, (void)stride;
    OK(gaspix_notify_take(OWNED, FACE, 1, GASPI_BLOCK));
}

static void start_accumulate(size_t at, size_t bytes)
{
    POST(.action = GASPIX_ACCUMULATE, .local = {OWNED, 0}, .remote = {OWNED, HALF + at},
         .size = bytes, .operation = GASPIX_OP_SUM, .type = GASPI_TYPE_DOUBLE);
}

static void flush_accumulates(void)
{
    POST(.action = GASPIX_FLUSH);
    OK(gaspi_wait(0, GASPI_BLOCK));
}

static void write_under_lock(size_t bytes)
{
    OK(gaspix_lock(LOCKED, 0, peer, GASPIX_EXCLUSIVE, GASPI_BLOCK));
    OK(gaspi_write(OWNED, 0, peer, LOCKED, GASPIX_LOCK_SIZE, bytes, 0, GASPI_BLOCK));
    OK(gaspix_unlock(LOCKED, 0, peer, GASPI_BLOCK));
    OK(gaspi_wait(0, GASPI_BLOCK));
}
