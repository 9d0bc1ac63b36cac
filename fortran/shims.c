/* What the Fortran modules call where their kinds differ from C's types. These names are no
 * interface, but compiled programs refer to them, so they never change.
 *
 * A value arrives as the type that Fortran passes. A timeout fills only half of its register or
 * stack slot, and ids are sign-extended where a C function may rely on zeros. Calls go to the weak
 * names, so that a profiler sees them. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Events.h>
#include <GASPIX_Messages.h>
#include <GASPIX_Plans.h>
#include <GASPIX_RMA.h>
#include <GASPIX_Recovery.h>
#include <GASPI_Ext.h>

enum { FORTRAN_BLOCK = -1 };

static gaspi_timeout_t widen(int timeout)
{
    return timeout == FORTRAN_BLOCK ? GASPI_BLOCK : (unsigned)timeout;
}

/* The shims that only convert values, which bindings.awk writes. */
#include "generated/fortran_shims.h"

gaspi_return_t farside_fortran_time_get(long *milliseconds)
{
    gaspi_time_t now;
    gaspi_return_t status = gaspi_time_get(&now);
    if (status == GASPI_SUCCESS)
        *milliseconds = (long)now;
    return status;
}

/* Fortran cannot call a variadic function, and its text is no format. */
void farside_fortran_printf(const char *text)
{
    gaspi_printf("%s", text);
}

void farside_fortran_printf_to(short rank, const char *text)
{
    gaspi_printf_to((gaspi_rank_t)rank, "%s", text);
}
