"""Model-written toy data for every task, simple enough for a tiny model to learn."""

import random

THINGS = {
    "soup": "food",
    "pizza": "food",
    "waiter": "service",
    "staff": "service",
    "wine": "drinks",
}
OPINIONS = {"great": "positive", "good": "positive", "awful": "negative", "bad": "negative"}
OPENINGS = ("", "Well, ", "We came for lunch and ", "I think ")
PLAIN = ("We came for lunch.", "I think we will be back.", "Well, it was late.", "We came in.")


def sentence(draw, clauses):
    text, aspects = draw.choice(OPENINGS), []
    for thing, opinion in clauses:
        text += "the " if not aspects else " but the "
        place = {"start": len(text), "end": len(text) + len(thing)}
        aspects.append({"term": thing, **place, "polarity": OPINIONS[opinion]})
        text += f"{thing} was {opinion}"
    categories = [
        {"category": THINGS[thing], "polarity": OPINIONS[opinion]} for thing, opinion in clauses
    ]
    return {"text": text + ".", "aspects": aspects, "categories": categories}


def clause(draw):
    return draw.choice(list(THINGS)), draw.choice(list(OPINIONS))


def row(task, draw):
    thing, opinion = clause(draw)
    one = sentence(draw, [(thing, opinion)])
    label = OPINIONS[opinion]
    if task == "sentiment":
        return {"text": one["text"], "label": label}
    if task == "pair-classification":
        return {"text": draw.choice(PLAIN), "pair": one["text"], "label": label}
    if task == "pair-regression":
        return {
            "text": draw.choice(PLAIN),
            "pair": one["text"],
            "label": float(label == "positive"),
        }
    if task == "multiple-choice":
        choices = [f"It was {draw.choice(['bad', 'awful'])}." for _ in range(draw.randint(1, 2))]
        right = draw.randint(0, len(choices))
        choices.insert(right, f"It was {draw.choice(['good', 'great'])}.")
        return {"text": one["text"], "choices": choices, "label": right}
    if draw.random() < 0.15:
        return {"text": draw.choice(PLAIN), "aspects": [], "categories": []}
    if task == "mentions":
        return sentence(draw, [(thing, opinion), (draw.choice([thing, *THINGS]), clause(draw)[1])])
    return one


def rows(task, count, seed=0):
    draw = random.Random(seed)
    return [{"id": f"{seed}-{number}", **row(task, draw)} for number in range(count)]


def with_opinions(labelled):
    """Add each row's opinions. The nth is about its nth term."""
    for one in labelled:
        judging = [word for word in one["text"].rstrip(".").split() if word in OPINIONS]
        one["opinions"] = [
            {"text": word, "occurrence": judging[: index + 1].count(word), "aspects": [index]}
            | {"polarity": OPINIONS[word]}
            for index, word in enumerate(judging)
        ]
    return labelled
