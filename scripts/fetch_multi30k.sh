#!/usr/bin/env bash
# Put Multi30k English-German where the Multi30k recipes look for it.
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
    cp "task1/train.$side" "out/all.$side"
    head -n 10000 "task1/train.$side" >"out/train.$side"
    cp "task1/val.$side" "out/val.$side"
    cp "task1/test_2016_flickr.$side" "out/test2016.$side"
    # Task 2's English repeats task 1's. Its five parts are sorted by length, so take turns.
    paste -d '\n' task2/train.?."$side" |
      awk 'NR == FNR { seen[$0]; next } NF && !($0 in seen) { seen[$0]; print }' \
        "task1/train.$side" - >"out/task2.$side"
  done
  tail -n +10001 task1/train.en >out/mono.en
  # The true translations of mono.en, so no recipe has both.
  tail -n +10001 task1/train.de >out/rest.de
  head -n 19000 out/task2.de >out/mono.de
  head -n 58000 out/task2.en >out/more.en
  head -n 90000 out/task2.de >out/more.de
)
mkdir -p "$out"
mv "$work"/out/* "$out"
echo "Multi30k is in $(cd "$out" && pwd)"
