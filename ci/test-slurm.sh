#!/usr/bin/env bash
# Runs ci/slurm-fuzz.sh on a Slurm cluster of one machine: three shards, one of them requeued while
# it runs, and the merge. The merged run must equal an unsharded one.
#
#   ci/setup.sh slurmctld slurmd slurm-client munge iproute2 && sudo ci/test-slurm.sh
#
# The cluster has a network, a host name and process ids of its own. So it listens on its own
# loopback only, meets no other Slurm, and ends with this script. convcheck is $CONVCHECK or
# build/convcheck.
set -euo pipefail

if (($$ != 1)); then
  exec unshare --net --uts --pid --mount-proc --fork --kill-child "$0" "$@"
fi
checkout=$(realpath "$(dirname "$0")/..")
CONVCHECK=$(realpath "${CONVCHECK:-$checkout/build/convcheck}")
cluster=$(mktemp -d)
unset "${!SLURM_@}" "${!SBATCH_@}" GITHUB_ACTIONS
export CONVCHECK SLURM_CONF=$cluster/slurm.conf
cd "$cluster"

finish() {
  local code=$?
  ((code == 0)) || tail -n 25 ./*.log ./*.out >&2 || true
  rm -rf "$cluster"
}
trap finish EXIT
trap 'exit 130' INT TERM

# await COMMAND...: until it succeeds, for 90 s at most.
await() {
  local deadline=$((SECONDS + 90))
  until "$@" 2>/dev/null; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && return 1; }
    sleep 0.2
  done
}
# field FOLDER KEY: of a run's summary.
field() { python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$2" <"$1/summary.json"; }
is_idle() { [[ $(sinfo --noheader --format=%T) == idle ]]; }
is_under_way() { (($(field "$1" cases || echo 0) > 0)); }
is_pending() { [[ $(squeue --noheader --jobs="$1" --format=%T) == PENDING ]]; }
has_ended() { [[ -z $(squeue --noheader) ]]; }

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, getaddrinfo sees no IPv4.
# The node claims what the job's header asks for, with a stand-in for the GPU.
cat >slurm.conf <<EOF
ClusterName=convcheck
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$cluster/munge.socket,cred_expire=5
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16384 Gres=gpu:1
PartitionName=all Nodes=localhost Default=YES State=UP
EOF
echo "Name=gpu File=/dev/null" >gres.conf
mkdir state spool
chmod 755 .
mungekey --create --keyfile munge.key
munged --foreground --force --key-file=munge.key --socket="$cluster/munge.socket" \
  --pid-file=munged.pid --seed-file=munged.seed >munged.log 2>&1 &
await test -S munge.socket
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
await is_idle
sinfo --version

# A pass that changes nothing. It takes its time while the file 'slow' exists, so that the first shard is still
# running when it is requeued, however fast the machine is.
cat >pass.sh <<EOF
#!/bin/sh
[ ! -e "$cluster/slow" ] || sleep 0.5
exec cat
EOF
chmod +x pass.sh
touch slow
ln -s "$checkout/ci" ci
flags=(--backend "rewrite:$cluster/pass.sh" --backend group-converter --cases 900)

job=$(sbatch --parsable --array=0-2 ci/slurm-fuzz.sh "${flags[@]}")
sbatch --quiet --dependency="afterany:$job" --output=merge.out --wrap "ci/fuzz.sh merge results/$job"
first=results/$job/shard-0
await is_under_way "$first"
scontrol requeuehold "${job}_0"
await is_pending "${job}_0"
[[ $(field "$first" state) == interrupted ]]
echo "shard 0 was requeued after $(field "$first" cases) cases"
rm slow
scontrol release "${job}_0"
await has_ended

grep "^seed $job " "slurm-${job}_0.out"
grep "^resuming seed $job " "slurm-${job}_0.out"
grep '^PASS' merge.out
"$CONVCHECK" fuzz --seed "$job" --jobs 2 --out whole --quiet "${flags[@]}"
for key in cases case_digest backends; do
  [[ $(field "results/$job/merged" "$key") == "$(field whole "$key")" ]]
done
echo "the merged shards equal the unsharded run"
