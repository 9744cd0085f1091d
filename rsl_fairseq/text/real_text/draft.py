"""One hypothesis for a sentence, and putting the sentence's numbers, values and terms into it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rsl_fairseq.text.real_text.alignment import Hints, align
from rsl_fairseq.text.real_text.casing import capitalised, lower, upper
from rsl_fairseq.text.real_text.glossary import Term
from rsl_fairseq.text.real_text.layout import Sentence
from rsl_fairseq.text.real_text.marks import gap_for, with_marks
from rsl_fairseq.text.real_text.markup import PRINTF
from rsl_fairseq.text.real_text.model_input import ModelInput
from rsl_fairseq.text.real_text.numbers import NUMBER, is_range, spelled_number, values
from rsl_fairseq.text.real_text.words import Word, split_words


class Draft:
    """The `words` that a model wrote when it was `shown` a sentence, with what they still lack.

    `gaps` has the number of the word after each placeholder that the model wrote. `languages` are
    the short codes of the source's and the target's language.
    """

    def __init__(
        self,
        sentence: Sentence,
        shown: ModelInput,
        words: list[Word],
        gaps: dict[str, int],
        languages: tuple[str, str],
    ) -> None:
        self._sentence, self._words, self._languages = sentence, words, languages
        self._missing: list[tuple[int, str]] = []  # the source word's number, and the text
        self._invented: list[tuple[Word, str]] = []  # a word, and the wrong number in it
        for symbol in reversed(gaps):  # From the end, so that earlier gaps stay where they are.
            if (at := shown.standalone.get(symbol)) is not None:
                self._insert(gaps[symbol], at, sentence.words[at].text).is_value = True
        self._find_values()
        self._find_numbers(shown)
        self._missing_terms = [term for term in sentence.terms if not self._find_term(term)]

    @property
    def is_faithful(self) -> bool:
        """Whether it has every number and value of its source."""
        return not self._missing

    @property
    def faults(self) -> tuple[int, ...]:
        """Counts by which drafts compare, with the gravest kind first."""
        return len(self._missing), len(self._invented), len(self._missing_terms)

    @property
    def needs_hints(self) -> bool:
        """Whether something must be placed by finding out which words correspond."""
        inner = any(0 < mark.gap < len(self._sentence.words) for mark in self._sentence.marks)
        return bool(inner or self._missing or self._missing_terms or self._sentence.capital_words)

    def finish(self, hints: Sequence[Hints], shown_within: Mapping[range, Sequence[str]]) -> str:
        """Return the translation with all that it must have.

        `hints` are for each source word. `shown_within` has the words that the model has put
        within a pair of placeholders, by the source's words within that pair.
        """
        if self.needs_hints:
            hints = list(hints)
            likely = [
                (x.words, [y.text for y in split_words(x.targets[0])]) for x in self._missing_terms
            ]
            for words, texts in [*likely, *shown_within.items()]:
                for at in words:
                    hints[at] = {**hints[at], **dict.fromkeys(map(str.lower, texts), 1.0)}
            align(self._sentence.words, self._words, hints)
        enclosed = {words: self._only_match(texts) for words, texts in shown_within.items()}
        for at, text in self._missing:
            self._put_missing(at, text)
        for term in self._missing_terms:
            self._put_term(term, enclosed.get(term.words, []))
        # printf's arguments come in a fixed order.
        positional = [x for x in self._words if x.is_value and PRINTF.search(x.text)]
        in_order = sorted((x.sources, x.text) for x in positional)
        for word, (sources, text) in zip(positional, in_order, strict=True):
            word.sources, word.text = sources, text
        sentence = self._sentence
        for word in (x for x in self._words if not x.is_value):
            if sentence.in_capitals or sentence.capital_words.intersection(word.sources):
                word.text = upper(word.text, self._languages[1])
            elif not word.is_term:
                word.text = sentence.possible_names.get(word.text, word.text)
        return with_marks(self._sentence, self._words, enclosed)

    def _only_match(self, texts: Sequence[str]) -> list[Word]:
        """Return the run of words that spells `texts`, if there is just one."""
        runs = (self._words[at : at + len(texts)] for at in range(len(self._words)))
        found = [run for run in runs if [word.text for word in run] == list(texts)]
        return found[0] if len(found) == 1 else []

    def _find_values(self) -> None:
        """Link the values that the model has copied, and remove those that it has made up."""
        placed = {at for word in self._words for at in word.sources}
        free = [word for word in self._words if word.is_value and not word.sources]
        for at, source in enumerate(self._sentence.words):
            if source.is_value and at not in placed:
                copy = next((x for x in free if x.text == source.text and not x.sources), None)
                if copy:
                    copy.sources.append(at)
                else:
                    self._missing.append((at, source.text))
        self._words = [word for word in self._words if word.sources or not word.is_value]

    def _find_numbers(self, shown: ModelInput) -> None:
        placed = {at for word in self._words for at in word.sources}
        placed |= self._sentence.term_words  # A term brings its own numbers.
        wanted = [
            (at, number, shown.stand_ins.get((at, index)))
            for at, word in enumerate(self._sentence.words)
            if not word.is_value and at not in placed
            for index, number in enumerate(NUMBER.findall(word.text))
        ]
        if not wanted and not shown.standalone:
            return
        # Each value that the model wrote, with its word and the text that it is part of.
        written = [
            (value, word, number)
            for word in self._words
            if not word.is_value
            for number in NUMBER.findall(word.text)
            for value in values(number)
        ]
        replacements = []
        for at, number, stand_in in wanted:
            needed = values(stand_in or number)
            usable = list(written)
            # A range may become "10 to 15", but a time or a date must stay in one piece.
            if stand_in or (len(needed) > 1 and not is_range(number)):
                usable = [x for x in written if sorted(values(x[2])) == sorted(needed)]
            if Counter(needed) <= Counter(value for value, _, _ in usable):
                for value in needed:
                    usable.remove(entry := next(x for x in usable if x[0] == value))
                    written.remove(entry)
                    entry[1].sources.append(at)
                found = entry[1:]
            elif len(needed) == 1 and (spelled := self._spelled(needed[0], at)):
                spelled[0].sources.append(at)
                found = spelled
            else:
                self._missing.append((at, number))
                continue
            if stand_in:
                replacements.append((*found, number))
        self._invented = [(word, number) for _, word, number in written if not word.sources]
        for word, stand_in, number in replacements:
            _replace_number(word, stand_in, number)

    def _spelled(self, value: str, at: int) -> tuple[Word, str] | None:
        """Return a word that spells the source's number, and its letters that do."""
        source, target = self._languages
        following = self._sentence.words[at + 1 : at + 2]
        counts_something = following and not following[0].is_punctuation
        if value == "1" and not counts_something:  # An article is no translation of "number 1".
            return None
        found = [
            (word, word.text[: spelled[1]])
            for word in self._words
            if not word.sources and not word.is_value
            if (spelled := spelled_number(word.text, target)) and spelled[0] == value
        ]
        # The source may spell the same number elsewhere.
        others = (spelled_number(word.text, source) for word in self._sentence.words)
        taken = sum(x is not None and x[0] == value for x in others)
        return found[0] if len(found) > taken else None

    def _find_term(self, term: Term) -> bool:
        """Return whether the model has used a target term itself, and spell that as given."""
        language = self._languages[1]
        texts = [lower(word.text, language) for word in self._words]
        for target in term.targets:
            wanted = [lower(word.text, language) for word in split_words(target)]
            for start in range(len(texts)):
                words = self._words[start : start + len(wanted)]
                is_free = all(set(word.sources) <= set(term.words) for word in words)
                if is_free and texts[start : start + len(wanted)] == wanted:
                    self._replace(words, term, target)
                    return True
        return False

    def _put_missing(self, at: int, text: str) -> None:
        is_value = self._sentence.words[at].is_value
        invented = [x for x in self._invented if x[1] in NUMBER.findall(x[0].text)]
        if invented and not is_value:
            word, wrong = invented[0]
            self._invented = [x for x in invented if x != invented[0]]
            _replace_number(word, wrong, text)
            word.sources.append(at)
        else:
            gap = gap_for(self._sentence.words, self._words, at, at + 1)
            self._insert(gap, at, text).is_value = True

    def _put_term(self, term: Term, enclosed: list[Word]) -> None:
        """Put the target term in the place of the model's own translation of the source term."""
        own = enclosed or [
            word for word in self._words if word.sources and set(word.sources) <= set(term.words)
        ]
        own = [word for word in self._words if word in own and not _is_protected(word, term)]
        if not own:
            gap = gap_for(self._sentence.words, self._words, term.words.start, term.words.stop)
            own = [self._insert(gap, term.words.start, term.targets[0])]
        self._replace(own, term, term.targets[0])

    def _replace(self, words: Sequence[Word], term: Term, target: str) -> None:
        first = words[0]
        if first is self._words[0] and first.text[0].isupper() and target.islower():
            target = capitalised(target, self._languages[1])
        first.text, first.sources, first.is_term = target, list(term.words), True
        self._words = [word for word in self._words if word not in words[1:]]

    def _insert(self, gap: int, at: int, text: str) -> Word:
        """Insert text for the source's word `at`, with the spaces that its neighbours need."""
        source, word = self._sentence.words, Word(text, True, sources=[at])
        if gap:
            previous = self._words[gap - 1]
            touches = at > 0 and not source[at].after_space and source[at - 1].is_punctuation
            word.after_space = not (previous.is_unspaced or (touches and previous.is_punctuation))
        if gap < len(self._words):
            following = self._words[gap]
            touches = any(
                x.text == following.text and not x.after_space for x in source[at + 1 : at + 2]
            )
            closes = following.text in ".,;:!?" and not any(
                not x.after_space and not x.is_punctuation for x in self._words[gap + 1 : gap + 2]
            )
            is_url = source[at].is_value and "/" in text  # Any letter would become part of it.
            stays = (following.is_unspaced and not is_url) or (
                following.is_punctuation and (touches or closes)
            )
            following.after_space = not stays or (
                following.after_space and following.is_punctuation
            )
        self._words.insert(gap, word)
        return word


def _is_protected(word: Word, term: Term) -> bool:
    is_another_number = NUMBER.search(word.text) and not set(word.sources) <= set(term.words)
    return word.is_value or word.is_term or bool(is_another_number)


def _replace_number(word: Word, old: str, number: str) -> None:
    """`dreijährig` becomes `37-jährig`."""
    before, _, after = word.text.partition(old)
    hyphen = "-" if old.isalpha() and after[:1].isalpha() else ""
    word.text = f"{before}{number}{hyphen}{after}"
