#!/bin/bash
# sbatch examples/pretrain.sbatch CORPUS MODEL
# From the project's root, on a disk that the nodes share. Submit it again to continue the run.
#SBATCH --job-name=sentilare
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
set -euo pipefail

MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=29500 OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK

# A task for each GPU. Five minutes before the time limit Slurm sends SIGTERM, and the run saves.
srun bash -c 'RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS \
    exec .venv/bin/python launch/pretrain.py --data "$0" --out "$1"' "$1" "$2"
