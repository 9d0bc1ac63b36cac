#include "lib/state/in_handler.h"

#include "lib/state/refusal.h"

THREAD_LOCAL bool is_in_handler;

gaspi_return_t refuse_timeout_in_handler(const char *function)
{
    rcu_read_unlock();
    NOTE_CALL_OF(function);
    return REFUSAL(GASPI_ERROR, "a handler must not wait, so its timeout must be GASPI_TEST");
}
