/* Whether an MPI library in this process has used the launcher's PMI-1 connection already. The
 * launcher cannot be asked: Slurm accepts `init` only first, and never answers a second. */
#ifndef FARSIDE_BOOTSTRAP_MPI_STATE_H
#define FARSIDE_BOOTSTRAP_MPI_STATE_H

enum mpi_state { MPI_STATE_UNUSED, MPI_STATE_INITIALIZED, MPI_STATE_FINALIZED };

enum mpi_state mpi_state_find(void);

#endif
