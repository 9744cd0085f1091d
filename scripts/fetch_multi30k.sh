#!/usr/bin/env bash
# Put Multi30k English-German where configs/multi30k_cpu.yaml looks for it.
#
#   scripts/fetch_multi30k.sh [FOLDER [OUT]]
#
# FOLDER holds the published .gz files in task1/ and task2/. Without it they are downloaded.
# Multi30k (Elliott et al. 2016) is for non-commercial research and education.
set -euo pipefail
export LC_ALL=C

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
from=${1:-}
out=${2:-$here/../data/multi30k}
url=https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/task1" "$work/task2" "$work/out"
while read -r _ file; do
  if [ -n "$from" ]; then
    cp "$from/$file" "$work/$file"
  else
    curl --fail --silent --show-error --location --output "$work/$file" "$url/${file/\//\/raw\/}"
  fi
done <"$here/multi30k.sha256"

(
  cd "$work"
  sha256sum --check --quiet "$here/multi30k.sha256"
  gunzip task?/*.gz
  for side in en de; do
    head -n 10000 "task1/train.$side" >"out/train.$side"
    cp "task1/val.$side" "out/val.$side"
    cp "task1/test_2016_flickr.$side" "out/test2016.$side"
  done
  tail -n +10001 task1/train.en >out/mono.en
  # Task 2 repeats task 1's training lines, and a few of dev and test.
  cat task1/*.en >seen
  for part in 1 2 3 4 5; do
    awk 'FILENAME == "seen" { seen[$0]; next } NF && !($0 in seen) { seen[$0]; print }' \
      seen "task2/train.$part.en" >"out/task2.$part.en"
    cat "out/task2.$part.en" >>seen
  done
)
mkdir -p "$out"
mv "$work"/out/* "$out"
echo "Multi30k is in $(cd "$out" && pwd)"
