#include "lib/bootstrap/pmi/mpi_state.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#include "common/common.h"

/* Weak, so that they also find an MPI that is linked statically. Both may be called at any time. */
extern int PMPI_Initialized(int *flag) __attribute__((weak));
extern int PMPI_Finalized(int *flag) __attribute__((weak));

static bool says_yes(int (*query)(int *flag))
{
    int flag = 0;
    return query && query(&flag) == 0 && flag;
}

static enum mpi_state ask(int (*initialized)(int *flag), int (*finalized)(int *flag))
{
    if (says_yes(finalized))
        return MPI_STATE_FINALIZED;
    return says_yes(initialized) ? MPI_STATE_INITIALIZED : MPI_STATE_UNUSED;
}

enum mpi_state mpi_state_find(void)
{
    /* Python and others load MPI later, and keep its symbols local. */
    static const char *const libraries[] = {"libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.0",
                                            "libmpi_abi.so.1"};
    enum mpi_state state = ask(PMPI_Initialized, PMPI_Finalized);
    for (size_t i = 0; state == MPI_STATE_UNUSED && i < COUNT_OF(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        if (!library)
            continue;
        state = ask((int (*)(int *))dlsym(library, "PMPI_Initialized"),
                    (int (*)(int *))dlsym(library, "PMPI_Finalized"));
        dlclose(library);
    }
    return state;
}
