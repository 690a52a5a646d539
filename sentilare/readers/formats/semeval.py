"""Reads the XML of SemEval 2014 and 2016 into the shape that users write as JSON lines."""

import codecs
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError, iterparse

from sentilare.errors import SentilareError
from sentilare.readers.fields import Fields
from sentilare.readers.messages import Unusable
from sentilare.readers.row_file import RowFile, Rows

_ATTRIBUTES_2016 = {
    **dict.fromkeys(("AMBIENCE", "LOCATION", "SERVICE"), ("GENERAL",)),
    **dict.fromkeys(("DRINKS", "FOOD"), ("PRICES", "QUALITY", "STYLE_OPTIONS")),
    "RESTAURANT": ("GENERAL", "MISCELLANEOUS", "PRICES"),
}
CATEGORIES_2016 = {
    f"{entity}#{name}" for entity, names in _ATTRIBUTES_2016.items() for name in names
}


def has_signature(file: RowFile) -> bool:
    start = file.source.head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return start.startswith(b"<?xml") or (start.startswith(b"<") and b"<sentence" in start)


def read(file: RowFile) -> Rows:
    if b"<sentence" not in file.source.head.replace(b"\0", b""):
        raise Unusable("is XML, but has no <sentence> elements as SemEval's has")

    def with_line(tag: str, attributes: dict[str, str]) -> Element:
        return Element(tag, attributes, line=str(expat.CurrentLineNumber))

    # XML declares its own encoding, so only a user's choice overrides it.
    encoding = codecs.lookup(file.options.encoding).name != "utf-8" and file.options.encoding
    parser = DefusedXMLParser(target=TreeBuilder(with_line), encoding=encoding or None)
    expat = parser.parser
    try:
        for _, element in iterparse(file.source.stream, parser=parser):
            if element.tag == "sentence":
                yield int(element.get("line")), _fields(element)
                element.clear()
    except ParseError as error:
        (line, column), cause = error.position, ErrorString(error.code)
        hint = "; look for a bare & or <, or give --encoding" if "token" in cause else ""
        place = f"{file.name}, line {line}, column {column + 1}"
        raise SentilareError(f"{place}: malformed XML: {cause}{hint}") from error
    except DefusedXmlException as error:
        cause = "XML entity declarations are refused; write their text out"
        raise SentilareError(f"{file.name}, line {expat.CurrentLineNumber}: {cause}") from error
    except (LookupError, ValueError) as error:
        raise SentilareError(f"{file.name}, line 1: {error}; save the XML as UTF-8") from error


def _fields(sentence: Element) -> Fields:
    """Return a sentence's text, terms and categories.

    In 2016 one element has both a category and its term, which is NULL if only implied.
    """
    opinions = [opinion.attrib for opinion in sentence.iter("Opinion")]
    terms = [term.attrib for term in sentence.iter("aspectTerm")]
    terms += [{**o, "term": o["target"]} for o in opinions if o.get("target", "NULL") != "NULL"]
    categories = [category.attrib for category in sentence.iter("aspectCategory")]
    categories += [{**opinion, "target": ""} for opinion in opinions]
    text = "".join(piece for text in sentence.iter("text") for piece in text.itertext())
    return {"id": sentence.get("id"), "text": text, "aspects": terms, "categories": categories}
