#!/usr/bin/env bash
# A fuzz job as a Slurm array. Submit it from the checkout; arguments go to convcheck fuzz.
#
#   job=$(sbatch --parsable ci/slurm-fuzz.sh --backend cudnn --time 50m)
#   sbatch --dependency="afterany:$job" --wrap "ci/fuzz.sh merge results/$job"
#
# For a backend that needs no GPU, add --gpus-per-node=0 before the script's name.
#
#SBATCH --job-name=convcheck
#SBATCH --array=0-7
#SBATCH --cpus-per-task=4
#SBATCH --gpus-per-node=1
#SBATCH --mem=16G
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@60
set -euo pipefail
cd "$SLURM_SUBMIT_DIR"

# The job's id is the seed: the same for every task, and again after a requeue.
exec ci/fuzz.sh run "results/$SLURM_ARRAY_JOB_ID" "$SLURM_ARRAY_JOB_ID" \
  "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --jobs "${SLURM_CPUS_PER_TASK:-1}" "$@"
