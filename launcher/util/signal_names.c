#include "launcher/util/signal_names.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/common.h"

static const struct {
    const char *name;
    int number;
} forwardable[] = {
    {"HUP", SIGHUP},   {"INT", SIGINT},   {"QUIT", SIGQUIT},   {"TERM", SIGTERM},
    {"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"ALRM", SIGALRM},   {"URG", SIGURG},
    {"XCPU", SIGXCPU}, {"PWR", SIGPWR},   {"WINCH", SIGWINCH},
};

uint64_t signals_forwardable(void)
{
    uint64_t signals = 0;
    for (size_t i = 0; i < COUNT_OF(forwardable); i++)
        signals |= signal_bit(forwardable[i].number);
    return signals;
}

int signal_from_name(const char *name, size_t length)
{
    char *end;
    long number = strtol(name, &end, 10);
    bool is_number = end == name + length;
    if (strncasecmp(name, "SIG", strlen("SIG")) == 0) {
        name += strlen("SIG");
        length -= strlen("SIG");
    }
    for (size_t i = 0; i < COUNT_OF(forwardable); i++)
        if (is_number ? number == forwardable[i].number
                      : strlen(forwardable[i].name) == length &&
                            strncasecmp(name, forwardable[i].name, length) == 0)
            return forwardable[i].number;
    return 0;
}
