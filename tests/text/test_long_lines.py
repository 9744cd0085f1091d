import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.real_text.hypotheses import SENTENCE_GAP, joined
from rsl_fairseq.text.real_text.long_lines import split_line


def parts_of(line, longest):
    """With one subword for each character."""
    parts = split_line(line, lambda text: [*map(ord, text), EOS], longest)
    assert all(part[-1] == EOS for part in parts)
    return ["".join(map(chr, part[:-1])) for part in parts]


@pytest.mark.parametrize(
    ("first", "gap", "second"),
    [
        ("It rains.", " ", "We stay at home, and we read 3.14 books."),
        ("„Es regnet!“", " ", "Wir bleiben zu Hause und lesen ein Buch."),
        ("बारिश है।", " ", "हम घर पर रहते हैं और किताब पढ़ते हैं॥"),
        ("ዝናብ ነው።", "", "እኛ ቤት ውስጥ እንቆያለን እና መጽሐፍ እናነባለን።"),
        ("မိုး ရွာသည်။", "", "ကျွန်တော် တို့ အိမ် မှာ နေ ပြီး စာ ဖတ် သည်။"),
        ("មេឃភ្លៀង។", "", "យើង នៅ ផ្ទះ ហើយ អាន សៀវភៅ មួយ ក្បាល។"),
        ("هل تمطر؟", " ", "نبقى في البيت ونقرأ كتابا جميلا جدا."),
        ("بارش ہے۔", " ", "ہم گھر پر رہتے ہیں اور کتاب پڑھتے ہیں۔"),
        ("Անձրև է։", " ", "Մենք մնում ենք տանը և գիրք ենք կարդում։"),
        ("「下雨了！？」", "", "“我们留在家里，一起读３．１４本好书。”"),
    ],
)
def test_a_long_line_is_cut_between_sentences_in_any_script(first, gap, second):
    assert parts_of(first + gap + second, len(second)) == [first, second]


@pytest.mark.parametrize(
    ("line", "longest", "parts"),
    [
        ("one two three, four five six seven", 25, ["one two three,", "four five six seven"]),
        ("see example.org/a?b today", 20, ["see example.org/a?b", "today"]),
        ("Dr. " + "abcd " * 19 + "e", 60, ["Dr. " + "abcd " * 8 + "abcd", "abcd " * 10 + "e"]),
        ("ខ្ញុំ\u200bទៅ", 6, ["ខ្ញុំ\u200b", "ទៅ"]),
        ("abcdefg", 3, ["abc", "def", "g"]),
        ("Short. Enough.", 14, ["Short. Enough."]),
        ("", 5, []),
    ],
)
def test_without_sentences_it_is_cut_between_clauses_words_or_subwords(line, longest, parts):
    assert parts_of(line, longest) == parts


@given(st.text("ab .!,。।”1\u200b", max_size=80), st.integers(1, 12))
def test_parts_fit_and_lose_nothing_but_spaces(line, longest):
    parts = parts_of(line, longest)
    assert all(0 < len(part) <= longest for part in parts)
    assert "".join(parts).replace(" ", "") == line.replace(" ", "")


def join_parts(texts):
    return joined([part for text in texts for part in (text, SENTENCE_GAP)], 1.0).text


def test_parts_are_joined_by_a_space_unless_their_script_has_none():
    assert join_parts(["It rains.", "", "We read."]) == "It rains. We read."
    assert join_parts(["下雨了。", "我们", "读书。"]) == "下雨了。我们读书。"
    assert join_parts(["<b>“好。”</b>", "走。"]) == "<b>“好。”</b>走。"
    assert join_parts(["비가 온다", "책"]) == "비가 온다 책"
