#!/bin/bash
#SBATCH --job-name=train
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=64
set -euo pipefail

# A folder of yours on each node's own disk. The shared tier carries kernels between the nodes.
export CUBIND_CACHE_DIR=/local/$USER/cubind
: "${CUBIND_REMOTE:?export it before sbatch, as docs/guides/slurm.md describes}"

# Slurm signals this script too before it preempts the job. If the script ended then, so would the
# job, before its tasks had written their checkpoints.
trap : TERM USR1

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
# In some releases of Slurm, such as 22.05, srun does not inherit the number of CPUs.
srun --cpus-per-task "$SLURM_CPUS_PER_TASK" ./with-cubind \
  torchrun --nnodes "$SLURM_NNODES" --nproc-per-node 8 \
  --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$first_node:29500" train.py
