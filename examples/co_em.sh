#!/usr/bin/env bash
# Co-EM with fairseq's own commands. The same command resumes. docs/by_hand.md walks through it.
# Usage: examples/co_em.sh DATA_BIN WORK ROUNDS NAME=CHECKPOINT NAME=CHECKPOINT...
set -aeuo pipefail # -a hands the variables and functions to the jobs.
# With the variables of a Slurm job or of torchrun, fairseq would wait for ranks that nobody starts.
unset "${!SLURM_@}" MASTER_ADDR MASTER_PORT WORLD_SIZE RANK
[ $# -ge 5 ] || { sed -n 's/^# \(Usage\)/\1/p' "$0" >&2 && exit 2; }

# These decide the result.
: "${SUBSET:=unlabelled}" "${SHARDS:=8}" "${BEAM:=4}" "${SELECTOR:=consensus}"
: "${OWN_OUTPUTS:=drop}" "${UPDATES:=20000}" "${LR:=0.0003}" "${MAX_TOKENS:=4096}" "${BATCHES:=8}"
: "${TRAIN_FLAGS:=}"
# These may change between starts. With no GPUS, JOBS processes translate on the CPU.
: "${GPUS=${CUDA_VISIBLE_DEVICES-$(nvidia-smi --query-gpu=index --format=csv,noheader 2>/dev/null | paste -sd, || :)}}"
if [ -n "$GPUS" ]; then
  ranks=$(tr , '\n' <<<"$GPUS" | wc -l) && : "${JOBS:=$ranks}"
  device="--fp16" fairseq_device="--fp16 --require-gpu"
else
  ranks=1 && : "${JOBS:=$(nproc)}"
  device="--cpu" fairseq_device="--cpu --num-workers 0"
fi

fail() { echo "Error: $*" >&2 && exit 1; }
((BATCHES % ranks == 0)) || fail "BATCHES=$BATCHES cannot be shared evenly by $ranks GPUs."
[[ $SELECTOR =~ ^(consensus|random)$ ]] || fail "SELECTOR must be consensus or random."
[[ $OWN_OUTPUTS =~ ^(drop|imitate|reverse_kl)$ ]] || fail "OWN_OUTPUTS must be drop, imitate or reverse_kl."
plugin=$(python -c 'import rsl_fairseq; print(rsl_fairseq.__path__[0])')
data=$(realpath -e "$1") work=$2 rounds=$3 names=
limit="--max-len-a 2 --max-len-b 10"
shift 3
[[ $rounds =~ ^[0-9]+$ ]] || fail "ROUNDS must be a number, not $rounds."
compgen -G "$data/$SUBSET.*.idx" >/dev/null || fail "$data has no $SUBSET. Run: rsl pseudo sources"
for model; do
  [[ $model =~ ^[[:alnum:]_]+= && -f ${model#*=} ]] || fail "$model is not NAME=CHECKPOINT."
  [[ "$names " != *" ${model%%=*} "* ]] || fail "Two models are named ${model%%=*}."
  names+=" ${model%%=*}"
done

# One folder holds one experiment, and one process works in it. Jobs inherit the lock.
settings=$(
  declare -p SUBSET SHARDS BEAM SELECTOR OWN_OUTPUTS UPDATES LR MAX_TOKENS BATCHES TRAIN_FLAGS
  for model; do echo "${model%%=*} $(cksum <"${model#*=}")"; done
  cd "$data" && cksum dict.*.txt train.*.bin "$SUBSET".*.bin
)
# The folder is closed to whoever cannot read the data-bin and the checkpoints.
python -c 'import pathlib, sys, rsl_fairseq.privacy as privacy
work, *inputs = map(pathlib.Path, sys.argv[1:])
privacy.restrict(work, inputs)' "$work" "$data" "${@#*=}"
exec 9>>"$work/lock"
flock -n 9 || fail "An earlier start is still at work in $work."
[ -s "$work/settings" ] || echo "$settings" >"$work/settings"
diff "$work/settings" - <<<"$settings" >&2 || fail "$work was started with other settings or files."
for model; do
  mkdir -p "$work/round_0/${model%%=*}"
  ln -sf "$(realpath "${model#*=}")" "$work/round_0/${model%%=*}/model.pt"
done
cd "$work"

# Call a function with each line of standard input: JOBS at once, each on one GPU.
side_by_side() {
  xargs -r -L1 -P"$JOBS" --process-slot-var=slot bash -euo pipefail -c \
    'CUDA_VISIBLE_DEVICES=$(cut -d, -f$((slot % ranks + 1)) <<<"$GPUS") OMP_NUM_THREADS=1 "$@"' job "$1"
}

translate() { # NAME SHARD
  local out=$now/$1/shard_$2
  [ ! -e "$out.txt" ] && [ ! -e "$now/pseudo/$1.json" ] || return 0
  fairseq-generate "$data" --user-dir "$plugin" --task rsl_translation $fairseq_device \
    --path "$before/$1/model.pt" --gen-subset "$SUBSET" --num-shards "$SHARDS" --shard-id "$2" \
    --beam "$BEAM" $limit --per-sentence-length-limit --max-tokens 8000 \
    >"$out.part" 2>"$out.log" || fail "A shard has failed. See $work/$out.log."
  mv "$out.part" "$out.txt"
}

join_shards() { # NAME
  [ -e "$now/pseudo/$1.json" ] ||
    rsl pseudo join "$data" "$now/pseudo" "$1" "$now/$1"/shard_*.txt --subset "$SUBSET" $limit
}

own_outputs() { # NAME
  local peer peers=()
  for peer in $names; do [ "$peer" = "$1" ] || peers+=("$before/$peer/model.pt"); done
  if [ "$OWN_OUTPUTS" = reverse_kl ]; then
    rsl pseudo score "$data" "$now/pseudo" "$1" "${peers[@]}" $device
  else
    echo "--student $1 --own-outputs $OWN_OUTPUTS"
  fi >"$now/$1/own_outputs.flags"
}

train() { # NAME
  local out=$now/$1 start=$before/$1/model.pt architecture updates
  architecture=$(rsl checkpoint flags "$start")
  updates=$(rsl checkpoint resume "$out/checkpoints")
  ((updates >= UPDATES)) || CUDA_VISIBLE_DEVICES=$GPUS fairseq-train "$data" --user-dir "$plugin" \
    --task rsl_translation $labels $(<"$out/own_outputs.flags") $fairseq_device \
    $architecture --finetune-from-model "$start" --save-dir "$out/checkpoints" --seed "$round" \
    --criterion reciprocal --label-smoothing 0.1 --optimizer rsl_adam --adam-betas 0.9,0.98 \
    --lr "$LR" --lr-scheduler polynomial_decay --warmup-updates $((UPDATES / 8)) --clip-norm 1 \
    --max-update "$UPDATES" --total-num-update "$UPDATES" --max-tokens "$MAX_TOKENS" \
    --update-freq $((BATCHES / ranks)) --distributed-world-size "$ranks" --ddp-backend legacy_ddp \
    --save-interval-updates $((UPDATES / 20 + 1)) --keep-interval-updates 4 --no-epoch-checkpoints \
    --log-format simple $TRAIN_FLAGS >>"$out/train.log" 2>&1 ||
    fail "A training has failed. See $work/$out/train.log."
  rsl checkpoint average "$out/checkpoints" "$out/model.pt"
}

for ((round = 1; round <= rounds; round++)); do
  before=round_$((round - 1)) now=round_$round
  students=$(for name in $names; do [ -e "$now/$name/model.pt" ] || echo "$name"; done)
  [ -n "$students" ] || continue
  echo "Round $round: the E-step"
  for name in $names; do
    mkdir -p "$now/$name" && seq -f "$name %g" 0 $((SHARDS - 1))
  done | side_by_side translate
  printf '%s\n' $names | side_by_side join_shards
  labels=$(rsl pseudo select "$data" "$now/pseudo" --selector "$SELECTOR")
  side_by_side own_outputs <<<"$students"
  for name in $students; do
    echo "Round $round: training $name"
    train "$name"
  done
done
echo "The models are $work/round_$rounds/*/model.pt."
