#!/usr/bin/env bash
# Reduces a directory of captures on a shared file system to one .ftap:
#
#     sbatch slurm-reduce.sh /captures/run42 run42.ftap [OPTION...]
#
# If the job runs out of time, submit it again: it goes on from the pieces in run42.ftap.pieces.
#SBATCH --job-name=fabtap-reduce
#SBATCH --ntasks=64
#SBATCH --cpus-per-task=2
#SBATCH --mem-per-cpu=4G
#SBATCH --time=01:00:00
set -euo pipefail

srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    fabtap-mpi reduce "$1" -o "$2" --threads "$SLURM_CPUS_PER_TASK" "${@:3}"
