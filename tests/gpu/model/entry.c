/* What each call of a stand-in begins and ends with: its settings, its lock and its counts. */
#include "tests/gpu/model/model.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_FUNCTIONS 128

struct model_settings model_settings;
enum stand_in_state model_state;
long model_counts[STAND_IN_COUNTS];
unsigned model_refusal;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool initialised, capture_under_way;
static const char *running = "a test's call";
static _Thread_local unsigned capture_mode;
static struct {
    const char *name;
    long calls;
} functions[MOST_FUNCTIONS];

static long number_in(const char *variable, long otherwise)
{
    const char *text = getenv(variable);
    return text && *text ? strtol(text, NULL, 0) : otherwise;
}

static bool lists(const char *variable, const char *word)
{
    char list[256], item[32];
    const char *text = getenv(variable);
    snprintf(list, sizeof list, ",%s,", text ? text : "");
    snprintf(item, sizeof item, ",%s,", word);
    return strstr(list, item) != NULL;
}

static bool offers(const char *ability)
{
    return !lists("GPU_STAND_IN_WITHOUT", ability);
}

__attribute__((constructor)) static void read_settings(void)
{
    model_settings = (struct model_settings){
        .devices = (int)number_in("GPU_STAND_IN_DEVICES", 1),
        .first_device = (int)number_in("GPU_STAND_IN_FIRST", 0),
        .capacity = (size_t)number_in("GPU_STAND_IN_MEMORY", 4L << 30),
        .ordered = vendor_is_hip || number_in("GPU_STAND_IN_ORDERED", 0),
        .ipc = offers("ipc"),
        .ipc_open = offers("ipc-open"),
        .dmabuf = offers("dmabuf") && offers("rdma"),
        .dmabuf_register = offers("dmabuf-register"),
        .rdma = offers("rdma"),
        .peer_memory = offers("peermem") && offers("rdma"),
        .flush = offers("flush"),
    };
    if (model_settings.devices > MODEL_MOST_DEVICES)
        model_violation("GPU_STAND_IN_DEVICES is too large");
    model_state = lists("GPU_STAND_IN_STATE", "full")      ? STAND_IN_FULL
                  : lists("GPU_STAND_IN_STATE", "faulted") ? STAND_IN_FAULTED
                  : lists("GPU_STAND_IN_STATE", "gone")    ? STAND_IN_GONE
                                                           : STAND_IN_HEALTHY;
    pthread_atfork(model_lock, model_unlock, model_unlock);
}

__attribute__((destructor)) static void print_counts(void)
{
    if (!number_in("GPU_STAND_IN_COUNTS", 0))
        return;
    model_lock();
    for (size_t i = 0; functions[i].name; i++)
        fprintf(stderr, "GPU stand-in %d: %s %ld\n", (int)getpid(), functions[i].name,
                functions[i].calls);
    model_unlock();
}

void model_lock(void)
{
    pthread_mutex_lock(&lock);
}

void model_unlock(void)
{
    running = "a test's call";
    pthread_mutex_unlock(&lock);
}

void model_violation(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "GPU stand-in: %s: %s\n", running, text);
    abort();
}

static unsigned health(void)
{
    return model_state == STAND_IN_FAULTED ? DRIVER_ILLEGAL_ADDRESS
           : model_state == STAND_IN_GONE  ? DRIVER_UNKNOWN
                                           : DRIVER_SUCCESS;
}

bool model_begin(const char *function, enum model_need need)
{
    model_lock();
    running = function;
    size_t i = 0;
    while (functions[i].name && functions[i].name != function)
        i++;
    functions[i].name = function;
    functions[i].calls++;
    model_counts[STAND_IN_CALLS]++;

    /* HIP initialises itself. */
    model_refusal = need < NEEDS_INIT || initialised ? DRIVER_SUCCESS
                    : vendor_is_hip                  ? model_init()
                                                     : DRIVER_NOT_INITIALIZED;
    if (model_refusal)
        return false;
    if (need >= NEEDS_DEVICE && vendor_current_device() < 0)
        model_violation("no context is current");
    if (need >= NEEDS_RELAXED && capture_under_way && capture_mode != DRIVER_CAPTURE_RELAXED)
        model_violation("this spoils the graph that is being captured");
    model_refusal = need >= NEEDS_HEALTH ? health() : DRIVER_SUCCESS;
    return model_refusal == DRIVER_SUCCESS;
}

unsigned model_end(unsigned status)
{
    model_unlock();
    return status;
}

unsigned model_after_release(unsigned status)
{
    return status ? status : health();
}

unsigned model_init(void)
{
    initialised = model_settings.devices > 0;
    return initialised ? DRIVER_SUCCESS : DRIVER_NO_DEVICE;
}

unsigned model_exchange_capture_mode(unsigned *mode)
{
    unsigned previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return DRIVER_SUCCESS;
}

const char *model_status_name(unsigned status)
{
    if (status == DRIVER_ILLEGAL_ADDRESS)
        return vendor_is_hip ? "hipErrorIllegalAddress" : "CUDA_ERROR_ILLEGAL_ADDRESS";
    return vendor_is_hip ? "hipErrorUnknown" : "CUDA_ERROR_UNKNOWN";
}

void model_set_state(enum stand_in_state state)
{
    model_lock();
    model_state = state;
    if (health())
        model_drop_copies();
    model_unlock();
}

void model_set_capturing(bool capturing)
{
    model_lock();
    capture_under_way = capturing;
    model_unlock();
}

long model_count(enum stand_in_count what)
{
    model_lock();
    long count = model_counts[what];
    model_unlock();
    return count;
}

long model_calls_of(const char *function)
{
    long calls = 0;
    model_lock();
    for (size_t i = 0; functions[i].name; i++)
        if (strcmp(functions[i].name, function) == 0)
            calls = functions[i].calls;
    model_unlock();
    return calls;
}
