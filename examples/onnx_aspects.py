"""Aspect terms and their polarities from an exported joint model, without sentilare or torch.

    sentilare export runs/model --out runs/export --onnx
    pip install onnxruntime tokenizers
    python onnx_aspects.py runs/export/model.onnx < sentences.txt

It prints a JSON line for each sentence. The model must have no knowledge inputs. The sentences
are plain text: remove HTML tags and decode entities first, as the export's README.md shows.
For a RoBERTa, also put a space between an emoji and a word that it touches.
"""

import json
import sys
from typing import Any

import onnxruntime
from tokenizers import Tokenizer


class AspectModel:
    def __init__(self, path: str) -> None:
        onnxruntime.disable_telemetry_events()
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.tokenizer = Tokenizer.from_str(metadata["tokenizer"])
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a review stays text.
        self.names, self.max_length = json.loads(metadata["outputs"]), int(metadata["max_length"])

    def aspects(self, sentence: str) -> list[dict[str, Any]]:
        tokens = self.tokenizer.encode(sentence)
        if len(tokens) > self.max_length:
            raise ValueError(f"Over {self.max_length} tokens. Split it: {sentence[:40]!r}...")
        inputs = {"input_ids": [tokens.ids], "attention_mask": [tokens.attention_mask]}
        (tags,), (polarities,) = self.session.run(["aspect-extraction", "aspect-polarity"], inputs)

        terms: list[list[int]] = []
        previous = "O"
        for token, start, end in words(sentence, tokens.offsets):
            tag = self.names["aspect-extraction"][tags[token].argmax()]
            if tag == "I" and previous != "O":
                terms[-1][1] = end
            elif tag != "O":
                terms.append([start, end])
            previous = tag

        found = []
        for start, end in terms:
            own = [
                n for n, (left, right) in enumerate(tokens.offsets) if left < end and right > start
            ]
            polarity = self.names["aspect-polarity"][polarities[own].mean(axis=0).argmax()]
            found.append(
                {"term": sentence[start:end], "start": start, "end": end, "polarity": polarity}
            )
        return found


def words(sentence: str, offsets: list[tuple[int, int]]) -> list[list[int]]:
    """Each word's first token, start and end. A word is a run of letters and digits, or a sign."""
    found: list[list[int]] = []
    for token, (start, end) in enumerate(offsets):
        start = end - len(sentence[start:end].lstrip())
        if start == end:
            continue
        if found and (start < found[-1][2] or sentence[start - 1 : start + 1].isalnum()):
            found[-1][2] = max(found[-1][2], end)
        else:
            found.append([token, start, end])
    return found


if __name__ == "__main__":
    model = AspectModel(sys.argv[1])
    for line in sys.stdin:
        print(json.dumps({"aspects": model.aspects(line.rstrip("\r\n"))}))
