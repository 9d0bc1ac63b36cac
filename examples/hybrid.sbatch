#!/bin/sh
#SBATCH --nodes=2 --ntasks-per-node=2 --cpus-per-task=1
#SBATCH --no-kill --signal=USR2@300
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK" OMP_PROC_BIND=true
exec gaspi_run --on-failure=continue --grace 25 --report-bindings "$@"
