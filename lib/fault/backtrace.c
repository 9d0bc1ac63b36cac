#include "lib/fault/backtrace.h"

#include <execinfo.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/cancel.h"
#include "common/common.h"
#include "common/log.h"
#include "common/settings.h"
#include "lib/util/source_line.h"

enum { FRAMES_MAX = 256, LINES_MAX = 32, STACK_SIZE = 256 << 10, PATIENCE_SECONDS = 20 };

static const struct crash_signal {
    int number;
    const char *name;
} crash_signals[] = {{SIGSEGV, "SIGSEGV"},
                     {SIGBUS, "SIGBUS"},
                     {SIGFPE, "SIGFPE"},
                     {SIGILL, "SIGILL"},
                     {SIGABRT, "SIGABRT"}};

/* Unwinding takes locks that a crashed program may hold. So the signal comes again after a while.
 * Before 2.34, glibc has these two calls in another library. */
static void limit_time(int signal)
{
    int timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        syscall(SYS_timer_settime, timer, 0,
                &(struct itimerspec){.it_value.tv_sec = PATIENCE_SECONDS}, NULL);
}

static void print_cause(const siginfo_t *info)
{
    const struct crash_signal *signal = crash_signals;
    while (signal->number != info->si_signo)
        signal++;
    if (info->si_code > 0 && (signal->number == SIGSEGV || signal->number == SIGBUS))
        log_line("backtrace for %s at address %#lx:", signal->name, (unsigned long)info->si_addr);
    else
        log_line("backtrace for %s:", signal->name);
}

/* Those below the kernel's signal frame, to which the handler would return. */
static void print_frames(const void *signal_frame)
{
    void *frames[FRAMES_MAX];
    int count = backtrace(frames, FRAMES_MAX);
    int first = 0;
    for (int i = 0; i < count && first == 0; i++)
        first = frames[i] == signal_frame ? i + 1 : 0;
    int next = first;
    for (int lines = 0; next < count && lines < LINES_MAX; lines++) {
        int frame = next++;
        while (next < count && frames[next] == frames[frame])
            next++;
        struct code_address address;
        char text[512];
        /* The first is no return address, but the instruction itself. */
        code_address_of((char *)frames[frame] + (frame == first), &address);
        source_frame_of(&address, text, sizeof text);
        if (next - frame > 1)
            log_line("  #%d to #%d %s", frame - first, next - 1 - first, text);
        else
            log_line("  #%d %s", frame - first, text);
    }
    if (next < count || count == FRAMES_MAX)
        log_line("  and so on");
}

/* It is delivered once the handler returns, so a core file shows the place of the crash. */
static void raise_again(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)raise(signal);
}

static void on_crash(int signal, siginfo_t *info, void *context)
{
    (void)context;
    static _Atomic int first_signal;
    static THREAD_LOCAL bool is_printing;
    cancel_disable();
    if (atomic_compare_exchange_strong(&first_signal, &(int){0}, signal)) {
        is_printing = true;
        limit_time(signal);
        print_cause(info);
        print_frames(__builtin_return_address(0));
    }
    /* Another thread that crashes lets the first finish. */
    while (!is_printing && info->si_code != SI_TIMER)
        pause();
    raise_again(first_signal);
}

/* After an overflow, the thread's own stack has no room for the handler. */
static void provide_stack(void)
{
    static char memory[STACK_SIZE];
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
}

void backtrace_open(void)
{
    static bool is_open;
    if (is_open || !setting_number(SETTING_BACKTRACE))
        return;
    is_open = true;
    /* Its first call loads the unwinder, which allocates. */
    backtrace(&(void *){NULL}, 1);
    provide_stack();
    /* The SIGTERM that ends the job for another rank's crash must not cut this one's lines off. */
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        sigdelset(&action.sa_mask, crash_signals[i].number);
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++) {
        struct sigaction present;
        if (sigaction(crash_signals[i].number, NULL, &present) == 0 &&
            present.sa_handler == SIG_DFL)
            sigaction(crash_signals[i].number, &action, NULL);
    }
}
