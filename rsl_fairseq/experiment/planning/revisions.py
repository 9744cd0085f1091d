"""The revision of each tool that steps run, which is part of their keys.

Raise one when a fix changes what the tool writes. Its steps then run again, and the steps after
them do if what they read has changed. Raising `fairseq-train` or `average` retrains users' models.
"""

REVISIONS = {
    "fairseq-train": 1,
    "fairseq-generate": 1,
    "copy-set": 1,
    "clean": 1,
    "vocabulary": 1,
    "adopt-text": 1,
    "binarize": 1,
    "binarize-related": 1,
    "length-ratios": 1,
    "weigh-corpora": 1,
    "split": 1,
    "average": 1,
    "import": 1,
    "transfer": 1,
    "calibrate": 1,
    "best-member": 1,
    "translate-sets": 1,
    "paraphrase": 1,
    "collect": 1,
    "teach": 1,
    "tune-teacher": 1,
    "join-pseudo": 1,
    "score": 1,
    "peer-scores": 1,
    "judge-labels": 1,
    "select": 1,
    "join-logits": 1,
    "best-labels": 1,
    "results": 2,
}
