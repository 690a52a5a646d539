"""The XML of SemEval 2014 and 2016, read into the shape that users write as JSON lines."""

import codecs
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from sentilare.errors import SentilareError
from sentilare.readers.fields import Fields
from sentilare.readers.messages import Unusable
from sentilare.readers.row_file import Row, RowFile, Rows
from sentilare.readers.sources import HEAD_BYTES


def has_signature(file: RowFile) -> bool:
    start = file.source.head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return start.startswith(b"<?xml") or (start.startswith(b"<") and b"<sentence" in start)


def read(file: RowFile) -> Rows:
    """Yield each sentence with its `aspects` and `categories`."""
    source, encoding = file.source, file.options.encoding
    if b"<sentence" not in source.head.replace(b"\0", b""):
        raise Unusable("is XML, but has no <sentence> elements as SemEval's has")
    # XML declares its own encoding, so only a user's choice overrides it.
    sentences = _Sentences(None if codecs.lookup(encoding).name == "utf-8" else encoding)
    try:
        while chunk := source.stream.read(HEAD_BYTES):
            sentences.parser.feed(chunk)
            yield from sentences.take()
        sentences.parser.close()
    except ParseError as error:
        line, column = error.position
        cause = ErrorString(error.code)
        hint = "; look for a bare & or <, or give --encoding" if "token" in cause else ""
        raise SentilareError(
            f"{source.name}, line {line}, column {column + 1}: malformed XML: {cause}{hint}"
        ) from error
    except DefusedXmlException as error:
        raise SentilareError(
            f"{source.name}, line {sentences.line}: XML entity declarations are refused; "
            "write their text out"
        ) from error
    except (LookupError, ValueError) as error:
        raise SentilareError(f"{source.name}, line 1: {error}; save the XML as UTF-8") from error
    yield from sentences.take()


class _Sentences:
    """The parser's target, which keeps only the sentences that haven't been taken yet."""

    def __init__(self, encoding: str | None) -> None:
        self.parser = DefusedXMLParser(target=self, encoding=encoding)
        self._expat = self.parser.parser
        self._finished: list[Row] = []
        self._open: Row | None = None
        self._text: list[str] | None = None

    @property
    def line(self) -> int:
        return int(self._expat.CurrentLineNumber)

    def take(self) -> list[Row]:
        finished, self._finished = self._finished, []
        return finished

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "sentence":
            self._open = self.line, {"id": attributes.get("id"), "aspects": [], "categories": []}
        elif tag == "text":
            self._text = []
        elif self._open:
            _add_opinion(self._open[1], tag, attributes)

    def data(self, text: str) -> None:
        if self._text is not None:
            self._text.append(text)

    def end(self, tag: str) -> None:
        if tag == "text":
            if self._open:
                self._open[1]["text"] = "".join(self._text or ())
            self._text = None
        elif tag == "sentence" and self._open:
            self._finished.append(self._open)
            self._open = None


def _add_opinion(sentence: Fields, tag: str, attributes: dict[str, str]) -> None:
    get = attributes.get
    # In 2016 one element has both a category and its term, which is NULL if only implied.
    if tag == "aspectTerm" or (tag == "Opinion" and get("target", "NULL") != "NULL"):
        term = get("term") or get("target")
        sentence["aspects"].append(
            {"term": term, "start": get("from"), "end": get("to"), "polarity": get("polarity")}
        )
    if tag in ("aspectCategory", "Opinion"):
        sentence["categories"].append({"category": get("category"), "polarity": get("polarity")})
