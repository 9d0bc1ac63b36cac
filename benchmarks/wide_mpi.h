/* Messages wherever the receiver must learn of the data, since they are MPI's fastest way there. */
#include <mpi.h>

#define ALL MPI_COMM_WORLD

static MPI_Win window, locked_window;
static MPI_Request requests[WINDOW];
static MPI_Status statuses[WINDOW];

static void start_up(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(ALL, &me);
    MPI_Win_allocate(2 * HALF, 1, MPI_INFO_NULL, ALL, &memory[OWNED], &window);
    MPI_Win_lock_all(0, window);
    MPI_Win_allocate(4 * KIB, 1, MPI_INFO_NULL, ALL, &locked_memory, &locked_window);
}

static void shut_down(void)
{
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Win_free(&locked_window);
    MPI_Finalize();
}

static void barrier(void)
{
    MPI_Barrier(ALL);
}

static void start_send(enum space space, size_t at, size_t bytes, int slot)
{
    MPI_Isend(memory[space] + at, bytes, MPI_BYTE, peer, 0, ALL, &requests[slot]);
}

static void finish_sends(int count)
{
    MPI_Waitall(count, requests, statuses);
}

static void receive_all(enum space space, size_t stride, size_t bytes, int count)
{
    for (int slot = 0; slot < count; slot++)
        MPI_Irecv(memory[space] + HALF + slot * stride, bytes, MPI_BYTE, peer, 0, ALL,
                  &requests[slot]);
    MPI_Waitall(count, requests, statuses);
}

/* A passive send returns once a receive has taken the message, and so does this. */
static void send_message(size_t bytes)
{
    MPI_Ssend(memory[OWNED], bytes, MPI_BYTE, peer, 1, ALL);
}

static void receive_message(size_t bytes)
{
    MPI_Recv(memory[OWNED] + HALF, bytes, MPI_BYTE, MPI_ANY_SOURCE, 1, ALL, MPI_STATUS_IGNORE);
}

static void start_get(size_t at, size_t bytes)
{
    MPI_Get(memory[OWNED] + HALF + at, bytes, MPI_BYTE, peer, at, bytes, MPI_BYTE, window);
}

static void finish_gets(void)
{
    MPI_Win_flush_local(peer, window);
}

static double sum(double own)
{
    double total;
    MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, ALL);
    return total;
}

static void create_and_delete(size_t bytes)
{
    void *base;
    MPI_Win made;
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, ALL, &base, &made);
    MPI_Win_free(&made);
}

static MPI_Datatype face_of(size_t bytes, size_t stride)
{
    static MPI_Datatype face;
    static size_t made_for;
    if (made_for != bytes) {
        MPI_Type_vector(BLOCKS, bytes / 8, stride / 8, MPI_DOUBLE, &face);
        MPI_Type_commit(&face);
        made_for = bytes;
    }
    return face;
}

static void send_face(size_t bytes, size_t stride)
{
    MPI_Send(memory[OWNED], 1, face_of(bytes, stride), peer, 2, ALL);
}

static void receive_face(size_t bytes, size_t stride)
{
    MPI_Recv(memory[OWNED] + HALF, 1, face_of(bytes, stride), peer, 2, ALL, MPI_STATUS_IGNORE);
}

static void start_accumulate(size_t at, size_t bytes)
{
    MPI_Accumulate(memory[OWNED], bytes / 8, MPI_DOUBLE, peer, HALF + at, bytes / 8, MPI_DOUBLE,
                   MPI_SUM, window);
}

static void flush_accumulates(void)
{
    MPI_Win_flush(peer, window);
}

static void write_under_lock(size_t bytes)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, locked_window);
    MPI_Put(memory[OWNED], bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, locked_window);
    MPI_Win_unlock(peer, locked_window);
}
