"""Parsing a line into its text and the spans that a translation must keep as they are."""

import html
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

import regex

from rsl_fairseq.text.real_text.words import UNSPACED


class Kind(Enum):
    TEXT = auto()
    BOUNDARY = auto()  # Ends a block: `</p>`, a tab, a list's bullet.
    VALUE = auto()  # Stands for a word: a URL, `%d`, code.
    MARK = auto()  # Stands between words: an emoji, `<img/>`.
    OPENER = auto()
    CLOSER = auto()


@dataclass(eq=False)
class Span:
    """A stretch of a line. An opener and its closer are each other's `partner`.

    An ICU plural or select is a value with `branches`: its syntax and its messages in turn.
    """

    kind: Kind
    text: str
    partner: "Span | None" = field(default=None, repr=False)
    branches: list[str] = field(default_factory=list)


_BLOCK_TAGS = regex.compile(
    r"address|article|aside|blockquote|body|br|button|caption|d[dlt]|details|div|fieldset|footer"
    r"|figcaption|figure|form|h[1-6r]|head|header|html|label|legend|li|main|nav|[ou]l|optgroup"
    r"|option|p|pre|section|select|summary|table|tbody|t[dhr]|textarea|tfoot|thead|title"
    r"|entry|item|para|seg|source|target"
)
# These may change within a word. Any other element that follows another at once begins a block.
_FORMATTING_TAGS = regex.compile(
    r"[bgisu]|big|del|em|font|ins|mark|pc|small|span|strong|su[bp]|\d+"
)
# Where words have no spaces, a URL ends at the first of them, unless that begins a part of it.
_IN_URL = rf"""[^\s<>"“”„«»()`*|\p{{So}}\u200b-\u200f\u3000-\u303f\uff00-\uff60{UNSPACED}]"""
_URL = (
    r"(?i:(?:https?|ftp)://|(?<![\p{Latin}\d.@])www\.)"
    rf"(?:(?!\]\(){_IN_URL}|\({_IN_URL}*+\)|(?<=[/=#_])[{UNSPACED}]++)+(?<![.,;:!?'\]])"
)
_IN_ADDRESS = r"[\p{Latin}\d_+.'-]"
_ADDRESS = rf"(?<!{_IN_ADDRESS}){_IN_ADDRESS}++@[\p{{Latin}}\d-]++(?:\.[\p{{Latin}}\d-]++)++"
# A unit may follow, as in `%dpx`. After a digit, as in `100%ig`, the sign is a percent sign.
_CONVERSION = r"%(?:\d++\$|\(\w++\))?[-+#]?\d*+(?:\.\d++)?l{0,2}[sdifuxXeEgG@]"
PRINTF = regex.compile(rf"(?:(?<!\d){_CONVERSION}[a-z]{{0,2}}|{_CONVERSION})(?!\p{{Latin}})")
_VARIABLE = (
    r"\{\{\{?[^{}]*+\}\}\}?|\{%[^{}]*\%\}|[$%#]?\{[^{}\s]*+\}|\{ *+\w++ *+(?:,[^{}]*+)?\}"
    r"|(?<![A-Za-z\d])(?:\$[A-Z_][A-Z_\d]++|%[A-Z_][A-Z_\d]++%|%\d(?![\d$.,]))(?![A-Za-z\d])"
    rf"|{PRINTF.pattern}"
)
_CODE = (
    r"(?<!`)(?P<ticks>`++)[^`]++(?P=ticks)(?![`A-Za-z])"
    r"|<(?P<code>(?i:code|kbd|samp|var))(?:\s[^<>]*+)?>[^<]*+</(?P=code)>"
    r"|(?<![A-Za-z\d])[A-Z]:(?:\\[\p{Latin}\d_.-]*[\p{Latin}\d])++"
)
# as in `$%.2f`, `%dx%d` and `%d%%`
_VARIABLES = rf"\p{{Sc}}?(?:{_VARIABLE})(?:[x×/:.-]?(?:{_VARIABLE}))*+(?:%%|%(?![\w(@]))?"
_VALUE = rf"<(?:{_URL}|{_ADDRESS})>|{_URL}|{_ADDRESS}|{_CODE}|{_VARIABLES}"
_ATTRIBUTES = r"""(?:\s(?:=\s*+"[^"]{0,5000}+"|=\s*+'[^']{0,5000}+'|[^<>])*+|/)?"""
_SYNTAX = regex.compile(
    "|".join(
        [
            r"(?P<boundary>\t|\\[nrtN](?!\p{Ll}{1,30}[.\\]\w)|(?<!\S)\||\|(?!\S)|<!\[CDATA\[|\]\]>"
            r"|<(?P<raw>(?i:script|style))\b[^<>]*+>.*?(?:</(?P=raw)>|$)|<[?!]\p{L}[^<>]*+>)",
            r"(?P<message>\{\s*+[\w.]++\s*+,\s*+(?:plural|selectordinal|select)\s*+,)",
            r"(?P<mark><!--.*?(?:-->|$)|\{\\[^{}]*+\}|\[\^\w++\]|\x1b\[[\d;]*+m"
            r"|<(?P<native>bpt|ept|ph|it)\b[^<>]*+(?<!/)>[^<]*+</(?P=native)>"
            r"|(?:(?![°№\ufffd])(?=[\p{So}\p{Extended_Pictographic}]|[\d#*]\ufe0f?\u20e3)\X)++)",
            rf"(?P<value>\((?:{_VALUE})\)|{_VALUE})",
            rf"(?P<tag></?(?!unk>)(?P<name>[A-Za-z][\w:.-]*+|\d++(?=/?>)){_ATTRIBUTES}>"
            r"|\[/?(?P<name>[bisu]|url|color|quote|size)(?:=[^\[\]]*+)?\](?!\())",
            r"(?P<entity>&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,30});)",
            r"(?P<escape>\\[*_`\[\]])",
            r"(?P<link_end>\](?:\((?:[^()\[]|\([^()]*+\))*+\)|\[[^\[\]]*+\]))",
            r"(?P<bracket>!?\[|\])",
            r"(?P<emphasis>\*++|_++|~~)",
        ]
    ),
    regex.DOTALL,
)
# What Markdown puts before a block: a quotation's, heading's or list item's sign, and a check box.
_BLOCK_START = regex.compile(
    r"[\s\p{Cf}]*+(?:>\s*+|(?:#{1,6}|[-+*•◦▪‣]|\d{1,3}[.)]|\[[ xX]\])\s++)++"
)
# All syntax has one of these, or is not ASCII. Most lines have none, which is quick to see.
_MAY_HAVE_SYNTAX = regex.compile(r"[^\p{L}\p{M}\d ,.'\"?!;()-]|(?i:www\.)|\u20e3|[ℹⓂ]")
_ICU_BRACE = regex.compile(r"''|'[{}][^']{0,200}+'|[{}]")
_READS_AS_TEXT = regex.compile(r"[\p{L}\p{M}\p{Cf}\s'’]+")


def parse(line: str) -> list[Span]:
    """Return spans whose texts, joined, are the line."""
    start = _BLOCK_START.match(line)
    spans = [Span(Kind.BOUNDARY, start[0])] if start else []
    return spans + parse_inline(line[start.end() :] if start else line)


def parse_inline(text: str) -> list[Span]:
    """Return the spans of text that is not at the start of a line."""
    if not _MAY_HAVE_SYNTAX.search(text):
        return [Span(Kind.TEXT, text)]
    return list(_Parser(text).spans())


def readable(span: Span) -> str:
    """Return a span of text as it reads: `&eacute;` is `é`."""
    return html.unescape(span.text) if regex.fullmatch(r"&#?\w+;", span.text) else span.text


class _Parser:
    """Reads a line once from left to right, with a stack of openers for each kind of pair."""

    def __init__(self, line: str) -> None:
        self._line = line
        self._open: defaultdict[str, list[Span]] = defaultdict(list)
        self._closing_braces: dict[int, int] | None = None
        self._element_end = -1

    def spans(self) -> Iterator[Span]:
        done = 0
        while match := _SYNTAX.search(self._line, done):
            if match.start() > done:
                yield Span(Kind.TEXT, self._line[done : match.start()])
            span = self._span(match)
            if span.kind is Kind.BOUNDARY:
                self._open.clear()
            yield span
            done = match.start() + len(span.text)
        if done < len(self._line):
            yield Span(Kind.TEXT, self._line[done:])

    def _span(self, match: "regex.Match[str]") -> Span:
        text = match[0]
        match match.lastgroup:
            case "boundary":
                return Span(Kind.BOUNDARY, text)
            case "message":
                return self._message(match)
            case "mark":
                return Span(Kind.MARK, text)
            case "tag":
                return self._tag(match)
            case "entity":
                return _entity(text)
            case "link_end" if self._open["["] or text[1] == "(":
                return self._closed("[", Span(Kind.MARK, text))
            case "link_end" | "bracket" if text[0] == "]":
                del self._open["["][-1:]
                return Span(Kind.TEXT, "]")
            case "bracket":
                return self._opened("[", Span(Kind.TEXT, text))
            case "emphasis":
                return self._emphasis(match)
        return Span(Kind.VALUE, text)

    def _tag(self, match: "regex.Match[str]") -> Span:
        text, name = match[0], match["name"].lower()
        if _BLOCK_TAGS.fullmatch(name):
            return Span(Kind.BOUNDARY, text)
        if text[-2] == "/":
            return Span(Kind.MARK, text)
        is_formatting = _FORMATTING_TAGS.fullmatch(name)
        if text[1] == "/":
            self._element_end = -1 if is_formatting else match.end()
            return self._closed(name, Span(Kind.CLOSER, text))
        if match.start() == self._element_end and not is_formatting:
            return Span(Kind.BOUNDARY, text)
        return self._opened(name, Span(Kind.OPENER, text))

    def _emphasis(self, match: "regex.Match[str]") -> Span:
        """As in CommonMark, a run opens before text and closes after it. Alone, it is text."""
        text, span = match[0], Span(Kind.TEXT, match[0])
        before = self._line[max(match.start() - 1, 0) : match.start()] or " "
        after = self._line[match.end() : match.end() + 1] or " "
        # One star within a word is arithmetic, or German's `Lehrer*innen`.
        within_words = text[0] != "_" and len(text) > 1
        may_close = not before.isspace() and (within_words or not _is_spaced_letter(after))
        may_open = not after.isspace() and (within_words or not _is_spaced_letter(before))
        if may_close and self._open[text]:
            return self._closed(text, span)
        return self._opened(text, span) if may_open else span

    def _opened(self, name: str, span: Span) -> Span:
        self._open[name].append(span)
        return span

    def _closed(self, name: str, span: Span) -> Span:
        if self._open[name]:
            opener = self._open[name].pop()
            opener.kind, opener.partner = Kind.OPENER, span
            span.kind, span.partner = Kind.CLOSER, opener
        return span

    def _message(self, head: "regex.Match[str]") -> Span:
        """Parse an ICU plural or select. If its braces do not close, only its head is kept."""
        if self._closing_braces is None:
            self._closing_braces = _matching_braces(self._line)
        line, closing = self._line, self._closing_braces
        if head.start() not in closing:
            return Span(Kind.VALUE, head[0])
        end, done, branches = closing[head.start()] + 1, head.start(), []
        while (brace := line.find("{", max(done, head.end()), end)) in closing:
            branches += [line[done : brace + 1], line[brace + 1 : closing[brace]]]
            done = closing[brace]
        return Span(Kind.VALUE, line[head.start() : end], branches=[*branches, line[done:end]])


def _entity(text: str) -> Span:
    """`&eacute;` is text, `&quot;` stands between words, and `&amp;` stands for one."""
    plain = html.unescape(text)
    if plain == text or _READS_AS_TEXT.fullmatch(plain):
        return Span(Kind.TEXT, text)
    return Span(Kind.MARK if regex.match(r"\p{Quotation_Mark}", plain) else Kind.VALUE, text)


def _matching_braces(line: str) -> dict[int, int]:
    """Return the offset of the closing brace for each opening one that ICU does not quote."""
    closing, stack = {}, []
    for match in _ICU_BRACE.finditer(line):
        if match[0] == "{":
            stack.append(match.start())
        elif match[0] == "}" and stack:
            closing[stack.pop()] = match.start()
    return closing


def _is_spaced_letter(character: str) -> bool:
    return character.isalnum() and not regex.match(f"[{UNSPACED}]", character)
