# fp32 on any CPU, since tests compare a run with what `Translator` and fairseq give.
gpus: 0
precision: fp32
