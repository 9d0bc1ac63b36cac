/*
 * usage: self CASE
 * Runs lib/gpu on the stand-in that tests/gpu/common has chosen. Cases named "abuse-..." break one
 * of the stand-in's rules, and self.test expects the process to die of it.
 */
#include "lib/gpu/gpu.h"
#include "tests/gpu/controls.h"
#include "tests/gpu/device_memory.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE 8192

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == GPU_OK)

static const struct stand_in_controls *stand_in;
static struct gpu_memory memory;
static struct gpu_stream stream;
static struct gpu_event event;
static char *pinned;

static void check(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "self.c:%d: %s is false\n", line, condition);
    _exit(1);
}

static void set_up(void)
{
    void *buffer;
    OK(gpu_allocate(SIZE, &memory));
    OK(gpu_stream_create(&memory.device, &stream));
    OK(gpu_event_create(&memory.device, &event));
    OK(gpu_pinned_allocate(&memory.device, SIZE, &buffer));
    pinned = buffer;
    stand_in = stand_in_controls();
    CHECK(stand_in != NULL);
}

static void tear_down(void)
{
    gpu_event_destroy(&event);
    gpu_stream_destroy(&stream);
    gpu_pinned_free(&memory.device, pinned);
    gpu_free(&memory);
    for (enum stand_in_count what = STAND_IN_ALLOCATIONS; what < STAND_IN_COUNTS; what++)
        CHECK(stand_in->count(what) == 0);
}

static char byte_at(const char *address)
{
    char byte = 0;
    device_copy(&byte, address, 1);
    return byte;
}

static void host_only(void)
{
    char bus_id[GPU_BUS_ID_SIZE] = "";
    OK(gpu_classify(bus_id, sizeof bus_id, &memory));
    CHECK(memory.allocation == GPU_HOST_MEMORY && !gpu_current_bus_id(bus_id) && !gpu_in_use());
    /* Loaded later, and not yet initialised. */
    CHECK(device_library() && gpu_in_use());
    OK(gpu_classify(bus_id, sizeof bus_id, &memory));
    CHECK(memory.allocation == GPU_HOST_MEMORY);
    if (device_is_hip())
        CHECK(((unsigned (*)(void))device_function("", "hipGetLastError"))() == 0);
}

static void no_device(void)
{
    struct gpu_info info;
    CHECK(gpu_allocate(SIZE, &memory) == GPU_UNSUPPORTED && gpu_list(&info, 1) == 0);
}

static void kinds(void)
{
    const enum gpu_allocation expected[] = {GPU_PLAIN, GPU_VMM,     GPU_VMM,
                                            GPU_POOL,  GPU_MANAGED, GPU_HOST_MEMORY};
    for (enum device_kind kind = DEVICE_PLAIN; kind < DEVICE_KINDS; kind++) {
        char *address = device_allocate(kind, SIZE);
        struct gpu_ipc_handle handle;
        struct gpu_dmabuf dmabuf;
        struct gpu_memory beyond;
        bool for_cards = kind == DEVICE_PLAIN || (kind == DEVICE_VMM && !device_is_hip());
        CHECK(byte_at(address) != 0);
        OK(gpu_classify(address + 100, 200, &memory));
        CHECK(memory.allocation == expected[kind]);
        CHECK((gpu_ipc_export(&memory, address + 100, &handle) == GPU_OK) ==
              (kind == DEVICE_PLAIN));
        CHECK((gpu_dmabuf_export(&memory, address + 100, 200, &dmabuf) == GPU_OK) == for_cards);
        CHECK(gpu_peer_memory_possible(&memory) == for_cards);
        if (for_cards || kind != DEVICE_VMM)
            CHECK((stand_in_controls()->card_map(address, 200) != NULL) == for_cards);
        if (kind != DEVICE_PINNED_HOST) {
            CHECK(memory.base == address && memory.size >= SIZE);
            CHECK(gpu_classify(address + 1, memory.size, &beyond) == GPU_INVALID);
        }
        device_free(kind, address, SIZE);
    }
}

/* Runs on a thread that has no current device. */
static void *copy_late(void *unused)
{
    pinned[0] = 1;
    OK(gpu_copy(&stream, memory.base, pinned, SIZE));
    OK(gpu_event_record(&event, &stream));
    CHECK(gpu_event_query(&event) == GPU_PENDING);
    pinned[0] = 2;
    enum gpu_result result;
    while ((result = gpu_event_query(&event)) == GPU_PENDING)
        continue;
    OK(result);
    return unused;
}

static void copies(void)
{
    set_up();
    CHECK(byte_at(memory.base) == 0 && byte_at(memory.base + SIZE - 1) == 0);
    pthread_t thread;
    stand_in->set_capturing(true);
    CHECK(pthread_create(&thread, NULL, copy_late, NULL) == 0 && pthread_join(thread, NULL) == 0);
    stand_in->set_capturing(false);
    CHECK(byte_at(memory.base) == 2);
    CHECK(stand_in->count(STAND_IN_COPIES) == 1);

    /* Rows to the device, within it with an odd pitch, and back. */
    memcpy(pinned, "abcdef", sizeof "abcdef");
    OK(gpu_copy_2d(&stream, memory.base, 16, pinned, 2, 2, 3));
    CHECK(stand_in->count(STAND_IN_COPIES) == 2);
    OK(gpu_copy_2d(&stream, memory.base + 100, 3, memory.base, 16, 2, 3));
    OK(gpu_copy_2d(&stream, pinned + 100, 1, memory.base + 101, 3, 1, 3));
    OK(gpu_stream_wait(&stream));
    CHECK(memcmp(pinned + 100, "bdf", 3) == 0);

    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], memory.base, 1) < 0 && errno == EFAULT);
    tear_down();
}

static void devices(void)
{
    struct gpu_info list[3];
    char bus_id[GPU_BUS_ID_SIZE] = "";
    CHECK(gpu_list(list, 3) == 2 && strcmp(list[1].bus_id, "0000:3b:00.0") == 0);
    CHECK(memcmp(list[0].uuid, list[1].uuid, GPU_UUID_SIZE) != 0);
    device_select(1);
    set_up();
    CHECK(memory.device.ordinal == 1);
    device_select(0);
    copy_late(NULL);
    CHECK(gpu_current_bus_id(bus_id) && strcmp(bus_id, list[0].bus_id) == 0);
    tear_down();
}

/* The child opens the parent's memory twice and writes to it. Returns once it has, with the
 * descriptor whose closing lets it go on, or -1 if it could not open the memory. */
static int lend_to_child(void)
{
    struct gpu_ipc_handle handle;
    struct gpu_ipc_mapping first, second;
    int down[2], up[2];
    char opened = 0;
    CHECK(pipe(down) == 0 && pipe(up) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(down[1]);
        set_up();
        if (read(down[0], &handle, sizeof handle) != sizeof handle ||
            gpu_ipc_open(&handle, NULL, &first) == GPU_UNSUPPORTED)
            _exit(0);
        OK(gpu_ipc_open(&handle, &memory.device, &second));
        CHECK(first.address == second.address && stand_in->count(STAND_IN_OPEN_HANDLES) == 2);
        gpu_ipc_close(&second);
        pinned[0] = 7;
        OK(gpu_copy(&stream, first.address, pinned, 1));
        OK(gpu_stream_wait(&stream));
        CHECK(write(up[1], "", 1) == 1 && read(down[0], &opened, 1) == 0);
        gpu_ipc_close(&first);
        tear_down();
        _exit(0);
    }
    close(up[1]);
    set_up();
    if (gpu_ipc_export(&memory, memory.base + 300, &handle) == GPU_OK) {
        CHECK(gpu_ipc_open(&handle, NULL, &first) == GPU_UNSUPPORTED);
        CHECK(write(down[1], &handle, sizeof handle) == sizeof handle);
        if (read(up[0], &opened, 1) == 1)
            return down[1];
    }
    close(down[1]);
    return -1;
}

static void await_child(void)
{
    int status = 0;
    CHECK(wait(&status) > 0 && status == 0);
}

static void ipc(void)
{
    int hold = lend_to_child();
    CHECK(hold >= 0 && byte_at(memory.base + 300) == 7);
    close(hold);
    await_child();
    tear_down();
}

static void no_ipc(void)
{
    CHECK(lend_to_child() < 0);
    await_child();
    tear_down();
}

static char *map_by_dmabuf(char *address, size_t size)
{
    struct gpu_dmabuf dmabuf;
    if (gpu_dmabuf_export(&memory, address, size, &dmabuf) != GPU_OK)
        return NULL;
    char *shadow = stand_in->card_map_dmabuf(dmabuf.fd, dmabuf.offset, size, (uintptr_t)address);
    close(dmabuf.fd);
    return shadow;
}

/* Prints what works, and when a card's write arrives. */
static void card(void)
{
    set_up();
    char *address = memory.base + 5000;
    char *by_dmabuf = map_by_dmabuf(address, 100);
    char *by_address = gpu_peer_memory_possible(&memory) ? stand_in->card_map(address, 100) : NULL;
    char *shadow = by_dmabuf ? by_dmabuf : by_address;
    printf("%s%s", by_dmabuf ? "dmabuf " : "", by_address ? "peermem " : "");
    if (shadow && gpu_flush_enrol(&memory.device) == GPU_OK) {
        shadow[0] = 3;
        device_copy(address + 1, "\4", 1);
        CHECK(shadow[1] == 4);
        bool early = byte_at(address) == 3;
        CHECK(gpu_flush_needed() == !early);
        OK(gpu_flush_writes());
        CHECK(byte_at(address) == 3 && byte_at(address + 1) == 4);
        gpu_flush_withdraw(&memory.device);
        CHECK(!gpu_flush_needed());
        puts(early ? "ordered" : "flushed");
    } else {
        puts("staged");
    }
    stand_in->card_unmap(by_dmabuf);
    stand_in->card_unmap(by_address);
    tear_down();
}

static void full(void)
{
    struct gpu_memory more;
    set_up();
    CHECK(gpu_allocate((size_t)1 << 40, &more) == GPU_FULL);
    copy_late(NULL);
    tear_down();
}

static void fail(enum stand_in_state state)
{
    struct gpu_memory more;
    set_up();
    OK(gpu_copy(&stream, memory.base, pinned, SIZE));
    OK(gpu_event_record(&event, &stream));
    stand_in->set_state(state);
    CHECK(gpu_event_query(&event) == GPU_FAILED);
    CHECK(gpu_copy(&stream, memory.base, pinned, SIZE) == GPU_FAILED);
    CHECK(gpu_allocate(SIZE, &more) == GPU_FAILED);
    tear_down();
}

static void faulted(void)
{
    fail(STAND_IN_FAULTED);
}

static void gone(void)
{
    fail(STAND_IN_GONE);
}

static void abuse(const char *how)
{
    void *address = NULL;
    int fd = 0;
    if (strcmp(how, "open") == 0) {
        CHECK(lend_to_child() >= 0);
        gpu_free(&memory);
        return;
    }
    set_up();
    if (strcmp(how, "touch") == 0) {
        printf("%d\n", *(volatile unsigned char *)memory.base);
    } else if (strcmp(how, "pageable") == 0) {
        gpu_copy(&stream, memory.base, &fd, sizeof fd);
    } else if (strcmp(how, "beyond") == 0) {
        gpu_copy(&stream, memory.base + 1, pinned, SIZE);
    } else if (strcmp(how, "default-stream") == 0) {
        gpu_copy(&(struct gpu_stream){memory.device, NULL}, memory.base, pinned, 1);
    } else if (strcmp(how, "early-free") == 0) {
        OK(gpu_copy(&stream, memory.base, pinned, 1));
        gpu_free(&memory);
    } else if (strcmp(how, "capture") == 0) {
        stand_in->set_capturing(true);
        device_allocate(DEVICE_PLAIN, SIZE);
    } else if (strcmp(how, "unsynchronised") == 0) {
        stand_in->card_map(device_allocate(DEVICE_PLAIN, SIZE), SIZE);
    } else if (strcmp(how, "old-abi") == 0) {
        DEVICE_CALL("cuMemAlloc", "", (void **, unsigned), &address, SIZE);
    } else if (strcmp(how, "no-context") == 0) {
        DEVICE_CALL("cuMemAlloc_v2", "", (void **, size_t), &address, SIZE);
    } else if (strcmp(how, "unaligned") == 0) {
        device_select(0);
        DEVICE_CALL("cuMemGetHandleForAddressRange", "", (int *, void *, size_t, unsigned, size_t),
                    &fd, memory.base, SIZE, 1, 0);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"host-only", host_only},
                 {"no-device", no_device},
                 {"kinds", kinds},
                 {"copies", copies},
                 {"devices", devices},
                 {"ipc", ipc},
                 {"no-ipc", no_ipc},
                 {"card", card},
                 {"full", full},
                 {"faulted", faulted},
                 {"gone", gone}};
    CHECK(argc == 2);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    if (strncmp(argv[1], "abuse-", strlen("abuse-")) == 0)
        abuse(argv[1] + strlen("abuse-"));
    fprintf(stderr, "nothing has stopped %s\n", argv[1]);
    return 1;
}
