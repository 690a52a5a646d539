"""The paper's knowledge acquisition, written the plain way. It shares no code with the product.

    python benchmarks/plain_method.py glosses GLOSSES.npy
    python benchmarks/plain_method.py annotate GLOSSES.npy REVIEWS.jsonl OUT.jsonl

It needs NLTK's punkt_tab, averaged_perceptron_tagger_eng, wordnet and sentiwordnet data.
"""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import nltk
import numpy as np
from numpy.typing import NDArray

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LETTERS = {"VB": "v", "JJ": "a", "RB": "r", "NN": "n"}
REVIEWS_A_CALL = 500


class ScoredSense(NamedTuple):
    rank: int
    difference: float
    gloss: int


class PlainMethod:
    def __init__(self) -> None:
        self.tagger = nltk.tag.PerceptronTagger()
        self.lemmatizer = nltk.stem.WordNetLemmatizer()
        self.senses: dict[tuple[str, str], list[ScoredSense]] = defaultdict(list)
        self.glosses: list[str] = []
        with nltk.corpus.sentiwordnet.open("SentiWordNet_3.0.0.txt") as file:
            rows = [line.split("\t") for line in file.read().split("\n") if line[:1].isalpha()]
        for letter, _, positive, negative, terms, gloss in rows:
            for lemma, rank in (term.rsplit("#", 1) for term in terms.split()):
                sense = ScoredSense(int(rank), float(positive) - float(negative), len(self.glosses))
                self.senses[lemma, letter].append(sense)
            self.glosses.append(gloss.split('"')[0].rstrip("; "))

    def look_up(self, words: list[str]) -> Iterator[tuple[str, str, list[ScoredSense]]]:
        return ((word, tag, self.senses_of(word, tag)) for word, tag in self.tagger.tag(words))

    def senses_of(self, word: str, tag: str) -> list[ScoredSense]:
        if letter := LETTERS.get(tag[:2]):
            return self.senses.get((self.lemmatizer.lemmatize(word.lower(), letter), letter), [])
        return []


def has_both_signs(senses: list[ScoredSense]) -> bool:
    return any(s.difference > 0 for s in senses) and any(s.difference < 0 for s in senses)


def is_open(senses: list[ScoredSense]) -> bool:
    """Say whether cosines anywhere in [-1, 1] could give an entry either sign."""
    low = sum(s.difference * math.exp(-math.copysign(1, s.difference) / s.rank) for s in senses)
    high = sum(s.difference * math.exp(math.copysign(1, s.difference) / s.rank) for s in senses)
    return has_both_signs(senses) and low <= 0 <= high


def polarity(senses: list[ScoredSense], context: NDArray[Any], glosses: NDArray[Any]) -> int:
    weights = [math.exp(float(glosses[sense.gloss] @ context) / sense.rank) for sense in senses]
    score = sum(w / sum(weights) * s.difference for w, s in zip(weights, senses, strict=True))
    return (score > 0) - (score < 0)


def encode(sentences: list[str], model: Any) -> NDArray[Any]:
    vectors: NDArray[Any] = model.encode(sentences, normalize_embeddings=True)
    return vectors


def save_glosses(path: Path, model: Any) -> None:
    """Encode the glosses, and save their vectors.

    Glosses that cannot change a sign are left at zero: the loop's work stays the same.
    """
    plain = PlainMethod()
    mixed = filter(has_both_signs, plain.senses.values())
    needed = sorted({sense.gloss for senses in mixed for sense in senses})
    vectors = encode([plain.glosses[gloss] for gloss in needed], model)
    table = np.zeros((len(plain.glosses), vectors.shape[1]), np.float32)
    table[needed] = vectors
    np.save(path, table)


def annotate(texts: list[str], glosses: NDArray[Any], model: Any) -> Iterator[list[Any]]:
    """List each text's words as [word, Penn tag, polarity]."""
    plain = PlainMethod()
    for first in range(0, len(texts), REVIEWS_A_CALL):
        reviews = [nltk.sent_tokenize(text) for text in texts[first : first + REVIEWS_A_CALL]]
        contexts = iter(encode([sentence for review in reviews for sentence in review], model))
        for review in reviews:
            yield [
                [word, tag, polarity(senses, context, glosses)]
                for sentence, context in zip(review, contexts, strict=False)
                for word, tag, senses in plain.look_up(
                    nltk.word_tokenize(sentence, preserve_line=True)
                )
            ]


def main(command: str, glosses: str, reviews: str = "", out: str = "") -> None:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(ENCODER)
    if command == "glosses":
        save_glosses(Path(glosses), model)
        return
    with Path(reviews).open(encoding="utf-8") as lines, Path(out).open("w") as results:
        texts = [json.loads(line)["text"] for line in lines]
        for words in annotate(texts, np.load(glosses), model):
            results.write(json.dumps(words) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
