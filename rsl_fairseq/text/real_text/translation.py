"""Translating lines of real text with any search over subword ids."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import regex

from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.real_text.alignment import Hints, hints_from
from rsl_fairseq.text.real_text.casing import Truecaser, is_in_capitals
from rsl_fairseq.text.real_text.draft import Draft
from rsl_fairseq.text.real_text.glossary import Glossary
from rsl_fairseq.text.real_text.hypotheses import SENTENCE_GAP, Hypothesis, Part, combine, rank
from rsl_fairseq.text.real_text.layout import Sentence, lay_out
from rsl_fairseq.text.real_text.long_lines import split_line
from rsl_fairseq.text.real_text.markup import Kind, Span, parse, parse_inline
from rsl_fairseq.text.real_text.model_input import ModelInput, read_output, simplified, with_pairs
from rsl_fairseq.text.real_text.numbers import NUMBER
from rsl_fairseq.text.real_text.words import Word
from rsl_fairseq.text.segmented import Segmented
from rsl_fairseq.text.text_pipeline import TextPipeline

Found = list[tuple[list[int], float]]  # a source's hypotheses: ids with EOS, and log-probability
Search = Callable[[list[list[int]]], list[Found]]

# A longer sentence is translated in parts, since models are not trained on such lengths.
LONGEST_PART = 250  # subwords
_DEEPEST_MESSAGE = 8  # ICU messages within more others stay as they are.
_LONGEST_WORD = 40  # A longer one is not looked up.
_LINE_BREAK = regex.compile(r"[\n\r\v\f\x1c-\x1f\x85\u2028\u2029]")
_SIMPLE_WORD = r"\p{LC}\p{Ll}*+(?<!ℹ)"  # That one is both a letter and an emoji.
_ONE_SIMPLE_SENTENCE = regex.compile(
    rf"{_SIMPLE_WORD}(?:(?:,? |['-]){_SIMPLE_WORD}){{0,80}}+[.!?]?"
)
_ICU_COUNT = regex.compile(r"(?<![&\w/])#")


class _Job(NamedTuple):
    sentence: Sentence
    has_markup: bool  # anywhere in its line


class _Output(NamedTuple):
    hypothesis: Hypothesis
    ids: Sequence[int]  # empty if it was joined from parts


class LineTranslator:
    """Takes lines apart for the model whose subwords `text` has, and puts its output together.

    `placeholders` says that the model has learned them, and `longest` is the most subwords that it
    takes. `glossary` has pairs of a source term and its target term. Threads can share one.
    """

    def __init__(
        self,
        text: TextPipeline,
        placeholders: bool = False,
        longest: int = LONGEST_PART,
        glossary: Iterable[Sequence[str]] = (),
        split_sentences: bool = True,
    ) -> None:
        self._text, self.placeholders, self.longest = text, placeholders, min(longest, LONGEST_PART)
        self._languages = primary(text.settings.source), primary(text.settings.target)
        self._glossary, self._split = Glossary(glossary, self._languages[0]), split_sentences
        self._truecaser = Truecaser(self._languages[0], text.source.encode)

    def ranked(
        self, lines: Sequence[str], search: Search, penalty: float
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses of each line, best first under that length penalty.

        A line of several sentences has one, and so has a line without letters. A `Segmented` line
        goes to the model as it is.
        """
        is_direct = [isinstance(line, Segmented) or self._is_ordinary(line) for line in lines]
        pairs = list(zip(lines, is_direct, strict=True))
        parsed = [parse(_one_line(line)) for line, direct in pairs if not direct]
        rows = iter(self._translate(parsed, search, penalty, depth=0))
        sources = [self._parts(line) for line, direct in pairs if direct]
        outputs = iter(self._search(sources, search, penalty))
        return [
            rank([each.hypothesis for each in next(outputs)], penalty) if direct else next(rows)
            for direct in is_direct
        ]

    def _is_ordinary(self, line: str) -> bool:
        """Return whether it is quick to see that taking a line apart would change nothing."""
        if self._glossary or not _ONE_SIMPLE_SENTENCE.fullmatch(line):
            return False
        return not (is_in_capitals(line) or self._truecaser.is_in_title_case(line))

    def _parts(self, line: str) -> list[list[int]]:
        codec = self._text.source
        if isinstance(line, Segmented):  # It is cut between its own subwords.
            subwords = " ".join(line.pieces)
            return split_line(subwords, lambda x: codec.dictionary.ids(x.split()), self.longest)
        return split_line(line, codec.encode, self.longest)

    def _translate(
        self, lines: Sequence[Sequence[Span]], search: Search, penalty: float, depth: int
    ) -> list[list[Hypothesis]]:
        messages = [span for line in lines for span in line if span.branches]
        if messages and depth < _DEEPEST_MESSAGE:
            self._translate_messages(messages, search, penalty, depth)
        layouts = [lay_out(line, self._languages[0], self._split) for line in lines]
        jobs = []
        for line, layout in zip(lines, layouts, strict=True):
            has_markup = depth > 0 or any(span.kind is not Kind.TEXT for span in line)
            jobs += [_Job(self._prepared(x), has_markup) for x in layout if isinstance(x, Sentence)]
        rows = iter(self._translate_sentences(jobs, search, penalty))
        return [
            combine([next(rows) if isinstance(x, Sentence) else x for x in layout], penalty)
            for layout in layouts
        ]

    def _translate_messages(
        self, spans: Sequence[Span], search: Search, penalty: float, depth: int
    ) -> None:
        """Translate the branches of ICU messages in place. There, `#` is a placeholder."""
        branches = [branch for span in spans for branch in span.branches[1::2]]
        parsed = [parse_inline(_ICU_COUNT.sub("{#}", branch.strip())) for branch in branches]
        rows = iter(self._translate(parsed, search, penalty, depth + 1))
        for span in spans:
            texts = list(span.branches)
            for at in range(1, len(texts), 2):
                translation = next(rows)[0].text.replace("{#}", "#")
                if (
                    texts[at].rstrip()[-1:].isalpha()
                ):  # Models end even a fragment with a full stop.
                    translation = translation.removesuffix(".")
                texts[at] = texts[at].replace(texts[at].strip(), translation, 1)
            span.text = "".join(texts)

    def _prepared(self, sentence: Sentence) -> Sentence:
        """Find the sentence's terms, and put it in sentence case if it is in another."""
        if self._glossary:
            sentence.terms = self._glossary.terms(sentence.words)
        texts = ["" if word.is_value else word.text for word in sentence.words]
        truecaser, text = self._truecaser, " ".join(texts)
        sentence.in_capitals = is_in_capitals(text)
        is_title = not sentence.in_capitals and truecaser.is_in_title_case(text)
        if not sentence.in_capitals:
            sentence.capital_words = truecaser.capital_words(texts)
        chosen = range(len(texts)) if sentence.in_capitals or is_title else sentence.capital_words
        for at in (x for x in chosen if texts[x]):
            starts_sentence = all(word.is_punctuation for word in sentence.words[:at])
            keep_acronyms = is_title and at not in sentence.capital_words
            form = sentence.words[at].text = truecaser.recased(
                texts[at], starts_sentence, keep_acronyms
            )
            if is_title and form != texts[at] and truecaser.is_rare(form):
                sentence.possible_names[form] = texts[at]
        return sentence

    def _translate_sentences(
        self, jobs: Sequence[_Job], search: Search, penalty: float
    ) -> list[list[Hypothesis]]:
        """Return each sentence's hypotheses, with all its numbers, values, terms and marks.

        The model first gets a sentence as it is written, since one that copies a number knows best
        where it goes. If no hypothesis has them all, it gets a simpler one. What is then still
        missing is put in beside the translations of its neighbours.
        """
        shown = [ModelInput(job.sentence.words) for job in jobs]
        outputs = self._search(list(map(self._encoded, shown)), search, penalty)
        rows = [[each.hypothesis for each in row] for row in outputs]
        drafts = {
            at: self._drafts(job, shown[at], outputs[at])
            for at, job in enumerate(jobs)
            if job.has_markup or not _is_plain(job.sentence)
        }
        again = [at for at, row in drafts.items() if not row[0][1].is_faithful]
        simpler = [
            simplified(jobs[at].sentence, self.placeholders, self._languages[0]) for at in again
        ]
        outputs = self._search(list(map(self._encoded, simpler)), search, penalty)
        for at, each, row in zip(again, simpler, outputs, strict=True):
            drafts[at] = self._drafts(jobs[at], each, row)
        unsure = {
            at: jobs[at].sentence
            for at, row in drafts.items()
            if any(draft.needs_hints for _, draft in row)
        }
        hints = self._hints([word for each in unsure.values() for word in each.words], search)
        within = self._shown_within(unsure, search) if self.placeholders else {}
        for at, best in drafts.items():
            own = [hints.get(word.text, {}) for word in jobs[at].sentence.words]
            rows[at] = [
                hypothesis._replace(text=draft.finish(own, within.get(at, {})), parts=())
                for hypothesis, draft in best
            ]
        return rows

    def _drafts(
        self, job: _Job, shown: ModelInput, outputs: Sequence[_Output]
    ) -> list[tuple[Hypothesis, Draft]]:
        """Return those hypotheses that have the fewest faults."""
        sentence, drafts = job.sentence, []
        in_terms = sentence.term_words
        words = (x for at, x in enumerate(sentence.words) if at not in in_terms and not x.is_value)
        if not any(character.isalpha() for word in words for character in word.text):
            # Nothing is left for the model to translate, so the source itself is the draft.
            copy = [replace(x, sources=[at]) for at, x in enumerate(sentence.words)]
            draft = Draft(sentence, ModelInput(sentence.words), copy, {}, self._languages)
            return [(Hypothesis("", 0.0, 1), draft)]
        for hypothesis, ids in outputs:
            found = read_output(hypothesis.text, ids, self._text.target, sentence, job.has_markup)
            drafts.append((hypothesis, Draft(sentence, shown, *found, self._languages)))
        fewest = min(draft.faults for _, draft in drafts)
        return [(hypothesis, draft) for hypothesis, draft in drafts if draft.faults == fewest]

    def _hints(self, words: Sequence[Word], search: Search) -> dict[str, Hints]:
        """Translate each distinct word by itself."""
        wanted = (x.text for x in words if not (x.is_value or x.is_punctuation))
        texts = [text for text in dict.fromkeys(wanted) if len(text) <= _LONGEST_WORD]
        rows = self._search(list(map(self._parts, texts)), search, penalty=1.0)
        return {
            text: hints_from([each.hypothesis.text for each in row])
            for text, row in zip(texts, rows, strict=True)
        }

    def _shown_within(
        self, sentences: dict[int, Sentence], search: Search
    ) -> dict[int, dict[range, list[str]]]:
        """Return the words that the model puts within pairs of placeholders, for each sentence.

        Only those words are used, since the model translates a little worse around placeholders.
        """
        shown = {at: each for at in sentences if (each := with_pairs(sentences[at])).paired}
        rows = self._search(list(map(self._encoded, shown.values())), search, penalty=1.0)
        found: dict[int, dict[range, list[str]]] = {at: {} for at in shown}
        for (at, each), row in zip(shown.items(), rows, strict=True):
            best, ids = max(row, key=lambda output: output.hypothesis.score(1.0))
            words, gaps = read_output(best.text, ids, self._text.target, sentences[at], False)
            for (opener, closer), enclosed in each.paired.items():
                if opener in gaps and gaps[opener] < gaps.get(closer, 0):
                    found[at][enclosed] = [x.text for x in words[gaps[opener] : gaps[closer]]]
        return found

    def _encoded(self, shown: ModelInput) -> list[list[int]]:
        """Return the ids of each part. A sentence of several parts gets no placeholders."""
        if shown.paired or shown.standalone:
            if len(ids := shown.ids(self._text.source)) - 1 <= self.longest:
                return [ids]
            for at in shown.standalone.values():
                shown.words[at].text = ""
        return self._parts(shown.text())

    def _search(
        self, sources: Sequence[list[list[int]]], search: Search, penalty: float
    ) -> list[list[_Output]]:
        """Search for all parts at once. A source of several parts, or of none, gets one output."""
        parts = [part for source in sources for part in source]
        decode = self._text.target.decode
        rows = (
            [_Output(Hypothesis(decode(ids), log_prob, len(ids)), ids) for ids, log_prob in row]
            for row in (search(parts) if parts else [])
        )
        results = []
        for source in sources:
            own = [next(rows) for _ in source]
            if len(own) == 1:
                results.append(own[0])
            else:
                whole: list[Part] = []
                for row in own:
                    whole += [[each.hypothesis for each in row], SENTENCE_GAP]
                results.append([_Output(combine(whole, penalty)[0], ())])
        return results


def _one_line(line: str) -> str:
    """Return a line without a byte-order mark or line breaks. A blank one becomes empty."""
    line = _LINE_BREAK.sub(" ", line.removeprefix("\ufeff").rstrip("\r\n"))
    return line if line.strip() else ""


def _is_plain(sentence: Sentence) -> bool:
    """Return whether the model's output for a sentence without markup needs no change."""
    is_recased = sentence.in_capitals or sentence.capital_words or sentence.possible_names
    has_number = any(NUMBER.search(word.text) for word in sentence.words if not word.text.isalpha())
    return not (has_number or is_recased or sentence.terms)
