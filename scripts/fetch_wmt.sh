#!/usr/bin/env bash
# Put a recipe's training text where it looks for it, by mtdata (pip install mtdata).
#
#   scripts/fetch_wmt.sh NAME [OUT]
#
# It writes train.tsv, and mono.LANG from News Crawl, which is published in random order.
# The sizes are those of the RSL paper's Table 1. Dev and test sets come from sacreBLEU.
set -euo pipefail

name=${1:-}
out=${2:-$(dirname "${BASH_SOURCE[0]}")/../data/$name}
case $name in
wmt14_en_de)
  other=de lines=5000000 english="2017" foreign="2017"
  bitext="Statmt-europarl_wmt13-7-deu-eng Statmt-commoncrawl_wmt13-1-deu-eng
    OPUS-news_commentary-v9.0-deu-eng"
  ;;
wmt14_en_fr)
  other=fr lines=72000000 english="2015 2016 2017 2018" foreign="2015 2016 2017 2018 2019 2020"
  bitext="Statmt-europarl_wmt13-7-fra-eng Statmt-commoncrawl_wmt13-1-fra-eng
    OPUS-news_commentary-v9.0-eng-fra OPUS-multiun-v1-eng-fra OPUS-giga_fren-v2-eng-fra"
  ;;
wmt16_en_ro)
  other=ro lines=1000000 english="2015" foreign="2015"
  bitext="Statmt-europarl-7-ron-eng OPUS-setimes-v2-eng-ron"
  ;;
wmt18_zh_en) # The paper's 22 million pairs include CWMT's, which mtdata does not have.
  other=zh lines=10000000 english="2017" foreign="2017 2018 2019 2020 2021"
  bitext="Statmt-news_commentary_wmt18-13-zho-eng OPUS-unpc-v1.0-eng-zho"
  ;;
iwslt16_en_de) # Its bitext is WIT3's; see the recipe.
  other=de lines=200000 english="2015" foreign="2015" bitext=""
  ;;
*)
  echo "NAME must be wmt14_en_de, wmt14_en_fr, wmt16_en_ro, wmt18_zh_en or iwslt16_en_de." >&2
  exit 2
  ;;
esac
declare -A codes=([en]=eng [de]=deu [fr]=fra [ro]=ron [zh]=zho)

pairs() { # mtdata gives the sides in the order of the name.
  printf 'en\t%s\n' "$other"
  for part in $bitext; do
    mtdata echo "$part" | awk -F '\t' -v OFS='\t' -v swap="$([[ $part == *-eng ]] && echo 1)" \
      '{ if (swap) print $2, $1; else print $1, $2 }'
  done
}
news() {
  for year in $2; do mtdata echo "Statmt-news_crawl-$year-${codes[$1]}"; done | sed -n "1,${lines}p"
}
save() { # A file appears only when it is whole, so the same command resumes.
  [ -e "$out/$1" ] && return
  "${@:2}" >"$out/$1.part"
  mv "$out/$1.part" "$out/$1"
}

mkdir -p "$out"
[ -z "$bitext" ] || save train.tsv pairs
save mono.en news en "$english"
save "mono.$other" news "$other" "$foreign"
wc -l "$out"/*
