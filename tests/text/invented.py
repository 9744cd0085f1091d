"""Invented languages in several scripts, with a word-for-word translation between any two."""

import random
from functools import cache

SCRIPTS = {
    "latin": "abcdefghijklmnopqrstuvwxyz",
    "cyrillic": "абвгдежзийклмнопрстуфхцчшщ",
    "devanagari": "कखगघचछजझटठडढतथदधनपफबभमयरलव",
    "thai": "กขคงจฉชซญดตถทธนบปผฝพฟภมยรล",
    "han": "".join(map(chr, range(0x4E00, 0x4E00 + 600))),
}
_WORDS = 400


@cache
def vocabulary(seed, script):
    draw, letters = random.Random(f"{seed}{script}"), SCRIPTS[script]
    if script == "han":
        return ["".join(draw.choices(letters, k=draw.randint(1, 2))) for _ in range(_WORDS)]
    syllables = ["".join(draw.choices(letters, k=draw.randint(2, 3))) for _ in range(30)]
    return ["".join(draw.choices(syllables, k=draw.randint(1, 3))) for _ in range(_WORDS)]


def text(count, *languages, seed=0):
    """Rows with the same sentence in each language, which is a seed and a script."""
    draw, weights = random.Random(seed), [1 / rank for rank in range(3, _WORDS + 3)]
    meanings = [draw.choices(range(_WORDS), weights, k=draw.randint(5, 14)) for _ in range(count)]
    return [tuple(sentence(each, *language) for language in languages) for each in meanings]


def sentence(meaning, seed, script):
    space = "" if script in ("thai", "han") else " "
    return space.join(vocabulary(seed, script)[word] for word in meaning) + "."
