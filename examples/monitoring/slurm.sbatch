#!/bin/bash
# Records each rank on its node's own disk, with one `cudalat watch` on each node:
#
#     sbatch --nodes 4 --ntasks-per-node 8 --gpus-per-node 8 slurm.sbatch python train.py
#
# Stalls and hangs go to cudalat-JOB-NODE.jsonl. Set LISTEN=0.0.0.0:9840 to serve metrics too.
set -u
traces=${TRACES:-/tmp}/cudalat-$SLURM_JOB_ID
on_each_node=(--overlap --nodes "$SLURM_JOB_NUM_NODES" --ntasks "$SLURM_JOB_NUM_NODES"
	--ntasks-per-node 1)

srun "${on_each_node[@]}" mkdir -m 700 "$traces" || exit
srun "${on_each_node[@]}" --output "cudalat-%j-%N.jsonl" --error "cudalat-%j-%N.log" \
	cudalat watch --json --over 10ms ${LISTEN:+--listen "$LISTEN"} "$traces" &
watchers=$!

srun cudalat run --no-report --output "$traces" -- "$@"
status=$?

# srun kills its tasks outright, so leave them the time to judge the job's end.
sleep 2
kill "$watchers"
wait
exit "$status"
