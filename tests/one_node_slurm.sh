#!/usr/bin/env bash
# Run a command beside a one-node Slurm of its own, with four dummy GPUs. It needs root.
# Usage: one_node_slurm.sh FOLDER COMMAND...
# The cluster has only a loopback interface, and all its processes end with the command.
set -euo pipefail
[ $$ = 1 ] || exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"

state=$1
shift
mkdir -p "$state"/{etc,controller,node}
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mount --bind "$state/etc" /etc/slurm
mount -t tmpfs tmpfs /run
mkdir /run/munge
for gpu in 0 1 2 3; do mknod "/run/gpu$gpu" c 1 3; done

echo "Name=gpu Type=v100-32gb File=/run/gpu[0-3]" >/etc/slurm/gres.conf
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
AccountingStorageType=accounting_storage/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MpiDefault=none
KillWait=5
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SchedulerParameters=batch_sched_delay=0,sched_interval=1
AuthInfo=cred_expire=5
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 Gres=gpu:v100-32gb:4 Features=volta
PartitionName=all Nodes=ALL Default=YES State=UP
PartitionName=short Nodes=ALL MaxTime=30
# A job in "urgent" preempts those of the others. Slurm itself queues those of "requeue" again.
PartitionName=requeue Nodes=ALL PreemptMode=REQUEUE
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
CONF

mungekey --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file "$state/munge.log" --seed-file /run/munge/seed
slurmctld
slurmd -N localhost
timeout 60 sh -c 'until sinfo --noheader --format=%T | grep -qx idle; do sleep 1; done'
"$@"
