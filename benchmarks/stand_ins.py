"""What the benchmarks use where they may fetch nothing: made-up reviews and random models."""

import json
import random
from itertools import islice
from pathlib import Path

import sentilare
from sentilare.knowledge.identity import DEFAULT_ENCODER
from sentilare_training.doctor.machine import is_cached
from sentilare_training.doctor.random_models import sample_texts, save_bert, save_pack

ROBERTA = "FacebookAI/roberta-base"

# Sixteen evenly spaced quantiles of 5,000 Yelp reviews: their RoBERTa tokens when cut at 128, their
# words, and their sentences' words.
REVIEW_TOKENS = (23, 35, 45, 55, 65, 76, 87, 100, 117, 128, 128, 128, 128, 128, 128, 128)
_REVIEW_WORDS = (16, 25, 33, 42, 50, 58, 67, 79, 92, 105, 121, 141, 166, 199, 251, 373)
_SENTENCE_WORDS = (2, 4, 5, 6, 8, 9, 10, 11, 13, 14, 15, 17, 19, 22, 26, 34)


def write_reviews(path: Path, rows: int, real: Path | None = None) -> int:
    """Write the first `rows` of the real reviews, or made-up ones, and return their count."""
    if real:
        found = (row for row in sentilare.read_reviews(real) if isinstance(row, sentilare.Review))
        reviews = [(review.text, review.rating) for review in islice(found, rows)]
    else:
        draw = random.Random(0)
        words = [word.rstrip(".!?") for text in sample_texts() for word in text.split()]
        reviews = [(_made_up(words, draw), draw.randint(1, 5)) for _ in range(rows)]
    path.write_text("".join(json.dumps({"text": t, "stars": stars}) + "\n" for t, stars in reviews))
    return len(reviews)


def _made_up(words: list[str], draw: random.Random) -> str:
    """Make up reviews from runs of the sample's words, since prep encodes a sentence only once."""
    sentences, left = [], round(draw.choice(_REVIEW_WORDS) * draw.uniform(0.9, 1.1))
    while left:
        count = min(left, draw.choice(_SENTENCE_WORDS))
        first = draw.randrange(len(words) - count)
        sentences.append(" ".join(words[first : first + count]).capitalize() + ".")
        left -= count
    return " ".join(sentences)


def knowledge_flags(scratch: Path) -> list[object]:
    if is_cached(DEFAULT_ENCODER):
        return []
    print(f"{DEFAULT_ENCODER} is not cached, so an encoder of its shape has random weights.")
    return ["--knowledge", save_pack(scratch).folder]


def roberta(scratch: Path) -> str:
    if is_cached(ROBERTA):
        return ROBERTA
    print(f"{ROBERTA} is not cached, so a BERT of its shape has random weights.")
    return str(save_bert(scratch, dropout=0.1, vocab_size=50_265))
