"""Pending steps as a bash script, which runs them side by side on one machine."""

from collections.abc import Sequence

from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning.step import Step
from rsl_fairseq.shell import command

_FUNCTIONS = r"""
names=() status=0 replan=
declare -A version=() device=() count=() after=() commands=() finished=() running=()

# step NAME VERSION cores|gpus COUNT EARLIER_STEP... declares a step, given its commands.
step() {
  names+=("$1")
  version[$1]=$2 device[$1]=$3 count[$1]=$4 after[$1]=${*:5}
  IFS= read -rd '' text || commands[$1]=$text
}

# `run-step` skips a finished step. Otherwise it picks free GPUs, sets RSL_KEY and RSL_SETUP, runs
# the commands with their output in logs/NAME.log, and records what they wrote.
start_if_ready() {
  local earlier pool=${device[$1]}
  ((count[$1] <= free[$pool])) || return 1
  for earlier in ${after[$1]}; do [ "${finished[$earlier]-}" ] || return 1; done
  set -m  # A process group of its own, which `stop` can end.
  rsl tool run-step "$1" "${version[$1]}" --share "$jobs_per_gpu" <<<"${commands[$1]}" &
  set +m
  running[$!]=$1 free[$pool]=$((free[$pool] - count[$1]))
}

wait_for_one() {
  local pid name pool code
  while sleep 0.1; do
    for pid in "${!running[@]}"; do
      kill -0 "$pid" 2>/dev/null && continue
      name=${running[$pid]} code=0
      wait "$pid" || code=$?
      unset "running[$pid]"
      pool=${device[$name]}
      free[$pool]=$((free[$pool] + count[$name]))
      # 75 says that an earlier step's output is damaged or was freed, and must be made again.
      case $code in 0) finished[$name]=1 ;; 75) replan=1 ;; *) status=1 ;; esac
      return
    done
  done
}

# After a failure no further step starts, and those that are running may finish.
run_steps() {
  local at
  while :; do
    for at in "${!names[@]}"; do
      if ((status == 0)) && start_if_ready "${names[at]}"; then unset "names[at]"; fi
    done
    ((${#running[@]})) || break
    wait_for_one
  done
  ((status == 0)) || { echo "A step has failed. Run this script again to resume." >&2; exit 1; }
}

stop() {
  local pid
  for pid in "${!running[@]}"; do kill -- "-$pid" 2>/dev/null || true; done
  wait
  exit "$1"
}
trap 'stop 129' HUP; trap 'stop 130' INT; trap 'stop 143' TERM
"""


def bash_script(
    run: RunFolder, steps: Sequence[Step], machine: Machine, start: str, replan: str, whole: bool
) -> str:
    """Return a script that runs `steps`, each as soon as its inputs and its devices allow.

    The command `start` makes the run folder, and `replan` prints the script of what is left. That
    always follows unless `steps` are the `whole` rest of the run.
    """
    names, gpus = {step.name for step in steps}, machine.gpus * machine.jobs_per_gpu
    lock = run.lock_file("controller").relative_to(run.path)
    lines = [
        "#!/usr/bin/env bash",
        "set -euo pipefail",
        "",
        "# A step holds either GPUs or cores. A GPU counts once for each job that may share it.",
        f"declare -A free=([gpus]={gpus} [cores]={machine.cores})",
        f"jobs_per_gpu={machine.jobs_per_gpu}",
        _FUNCTIONS,
        "# Make the run folder, and keep other runs and `rsl clean` out of it.",
        start,
        command("cd", run.path),
        f"exec 9>>{lock}",
        'flock --wait 1 9 || { echo "Another run is at work in $PWD." >&2; exit 1; }',
    ]
    for step in steps:
        held = ("gpus", step.gpus) if step.gpus else ("cores", min(step.threads, machine.cores))
        words = "step", step.name, step.version, *held, *(x for x in step.after if x in names)
        end = "END"
        while end in step.script.split("\n"):
            end += "_"
        lines += ["", f"{command(*words)} <<'{end}'", step.script, end]
    lines += ["", "run_steps", "exec 9>&-"]
    if not whole:
        lines.append("replan=1  # Dev scores now decide the further steps.")
    lines.append(f'if [ "$replan" ]; then script=$({replan}); exec bash <<<"$script"; fi')
    return "\n".join(lines) + "\n"
