"""What the reviews are of, such as "tablet".

As a term it is as empty as "product". In a sentence it outweighs the other words, so that "this
tablet is slow" would be grouped with "this tablet broke", and not with "it is slow".
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from sentilare.records import Analysis

SAMPLED_REVIEWS = 3000
_FEWEST_REVIEWS, _LEAST_SHARE = 10, 0.01
_POINTED_AT, _TAGGED = 0.05, 0.4
"""Of a subject's uses, at least the first share follow "this", and under the second are terms."""
_ALWAYS = ("product", "item", "device", "unit", "place")


def find_subjects(sample: Sequence[Analysis]) -> list[str]:
    """Nouns that reviewers point at with "this", and that the model only now and then takes for
    a term. "This screen" is said too, but "screen" is nearly always a term."""
    uses: Counter[str] = Counter()
    pointed: Counter[str] = Counter()
    tagged: Counter[str] = Counter()
    alone: Counter[str] = Counter()
    for review in sample:
        text = review.text.lower()
        uses.update(re.findall(r"\w+", text))
        pointed.update(set(re.findall(r"\bthis (\w+)", text)))
        for aspect in review.aspects:
            alone[aspect.term.lower()] += 1
            tagged.update(aspect.term.lower().split())
    fewest = max(_FEWEST_REVIEWS, _LEAST_SHARE * len(sample))
    return sorted(
        word
        for word, count in pointed.items()
        if count >= max(fewest, _POINTED_AT * uses[word])
        and alone[word] > 1
        and tagged[word] < _TAGGED * uses[word]
    )


def without_subject(sentence: str, subjects: tuple[str, ...]) -> str:
    """With "it" for "this tablet", and "one" for the "tablet" of "my second tablet"."""
    pointed, bare = _patterns(subjects)
    plain = pointed.sub(lambda found: "it" if found.start() else "It", sentence)
    return bare.sub("one", plain) if subjects else plain


@lru_cache(maxsize=4)
def _patterns(subjects: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    own, every = ("|".join(map(re.escape, some)) for some in (subjects, subjects + _ALWAYS))
    pointed = re.compile(rf"\b(?:this|the|my) (?:{every})\b(?!['’])", re.I)
    return pointed, re.compile(rf"\b(?:an? )?(?:{own})\b(?!['’])", re.I)
