"""Finds our files in the output folders of releases 1 and 2, which kept no list of them.

The evidence is always content: a header that names the files, or a file that only we would write.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from sentilare.files import json_digest
from sentilare.stored.listing import Listed, Place, is_inside

_SHARD = r"[0-9a-f]{24}(-\d+)?\.parquet"
_BOOKKEEPING = r"_manifest\.json|_rejected\.jsonl|_inputs\.index|_checksums\.json"
_REPORT_FILES = {
    "report.html": rb"(?s)\s*<!doctype html>.{0,200}default-src 'none'; style-src 'sha256-",
    "findings.json": rb'\{\s*"rows": \d+,\s*"reviews": \d+,\s*"repeats"',
    "aspects.csv": rb"(\xef\xbb\xbf)?aspect,lemma,mentions,",
    "mentions.csv": rb"(\xef\xbb\xbf)?row,id,date,rating,group,theme,term,polarity,confidence,",
}
_REPORT_SECONDS = 2
_DEMO_LABELS = "0865c25f799e34d6574c5356"
_STAGES = "corpus|self-trained|distilled|trial|labelled|(teacher-)?(spliced|built-in|labels)"
_MODEL_FILES = (
    r"(config|tokenizer\w*|special_tokens_map)\.json|\w+\.safetensors|model\.onnx(\.data)?"
)
_TENSOR_FILES = ("weights.safetensors", "moments.safetensors", "best.safetensors")
_OTHER_CONTENT = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)


def adopt(folder: Place) -> list[Listed]:
    """List what an earlier release wrote in a folder. It is empty for a folder of the user's."""
    names, entries = set(folder.names()), []
    for find in (_shards, _report, _model_or_pack, _export, _run, _work, _demo):
        with suppress(*_OTHER_CONTENT):
            for entry in find(folder, names):
                if is_inside(entry.name) and folder.exists(entry.name):
                    entries.append(entry)
    return entries


def _header(folder: Place, name: str) -> dict[str, Any]:
    """Parse a JSON file that states one of our formats. Any other gives an empty dict."""
    with suppress(*_OTHER_CONTENT):
        if b'"sentilare ' in folder.read(name, 256):
            header = dict(json.loads(folder.read(name)))
            return header if header["format"].startswith("sentilare ") else {}
    return {}


def _starts(folder: Place, name: str, pattern: bytes) -> bool:
    return bool(folder.info(name).is_file and re.match(pattern, folder.read(name, 1024)))


def _names_itself(folder: Place, name: str) -> bool:
    with suppress(pa.ArrowException, *_OTHER_CONTENT), folder.open(name) as file:
        return bool(json.loads(pq.read_schema(file).metadata[b"sentilare"])["shard"] == name)
    return False


def _shards(folder: Place, names: set[str]) -> Iterator[Listed]:
    manifest = _header(folder, "_manifest.json") if "_manifest.json" in names else {}
    listed = {shard["name"] for shard in manifest.get("shards", ())}
    shards = [name for name in names if re.fullmatch(_SHARD, name)]
    shards = [name for name in shards if name in listed or _names_itself(folder, name)]
    if not manifest and not shards:
        return
    yield from map(Listed, shards)
    for name in names - set(shards):  # An upload that was interrupted left half a shard.
        if re.fullmatch(_SHARD, name) and _starts(folder, name, rb"\Z|PAR1"):
            yield from [] if folder.read(name).endswith(b"PAR1") else [Listed(name)]
    if manifest:
        yield folder.describe("_manifest.json")
    yield from (
        Listed(name) for name in manifest.get("files", ()) if name.startswith("_knowledge-")
    )
    yield from map(Listed, ("_inputs.index", "_checksums.json"))
    if _starts(folder, "_lock", rb'\Z|\{"host": '):
        yield Listed("_lock")
    if _starts(folder, "_rejected.jsonl", rb'\Z|\{"file": .*"cause": '):
        yield folder.describe("_rejected.jsonl")
    for name in names:
        if re.fullmatch(rf"\.tmp-[0-9a-f]{{8}}-({_SHARD}|{_BOOKKEEPING})", name):
            yield Listed(name, "scratch")


def _report(folder: Place, names: set[str]) -> Iterator[Listed]:
    found = [n for n, start in _REPORT_FILES.items() if n in names and _starts(folder, n, start)]
    # They have no digests, but were written together: one that is younger was edited.
    times = {name: folder.info(name).mtime.timestamp() for name in found}
    for name in found:
        is_edited = times[name] > min(times.values()) + _REPORT_SECONDS
        yield replace(folder.describe(name), digests=()) if is_edited else folder.describe(name)
    if not found:
        return
    if "vectors.sqlite" in names and b"TABLE vectors (key" in folder.read("vectors.sqlite", 4096):
        yield Listed("vectors.sqlite")
    for name in names:
        if re.fullmatch(r"themes-edited-\d+\.json", name):
            yield Listed(name, "edited", opening=folder.opening(name))
    if "themes.json" in names:
        entry = folder.describe("themes.json")
        yield replace(entry, digests=())  # As edited, unless its own digest says otherwise.
        themes = json.loads(folder.read("themes.json"))
        if themes["digest"] == json_digest(themes["themes"]):
            yield entry


def _model_or_pack(folder: Place, names: set[str]) -> Iterator[Listed]:
    for name in sorted(names & {"sentilare.json", "pack.json"}):
        if header := _header(folder, name):
            yield folder.describe(name)
            yield from (Listed(file, digests=(digest,)) for file, digest in header["files"].items())


def _export(folder: Place, names: set[str]) -> Iterator[Listed]:
    """List an export's files only so that readers pass over them: it is never written to again."""
    has_files = {"README.md", "config.json"} <= names
    if has_files and b"exported from sentilare" in folder.read("README.md", 512):
        for name in names:
            if name == "README.md" or re.fullmatch(_MODEL_FILES, name):
                yield Listed(name, "edited", opening=folder.opening(name))


def _run(folder: Place, names: set[str]) -> Iterator[Listed]:
    has_run = "checkpoints" in names and _header(folder, "checkpoints/run.json")
    if has_run:
        yield from map(Listed, ("checkpoints/run.json", "checkpoints/.lock"))
        for step in folder.names("checkpoints"):
            if re.fullmatch(r"checkpoints/\.tmp-([0-9a-f]{8}-)?step-\d{9}", step):
                yield Listed(step, "scratch")
            elif re.search(r"/step-\d{9}$", step) and (
                _header(folder, f"{step}/checkpoint.json")
                or all(folder.exists(f"{step}/{name}") for name in _TENSOR_FILES)
            ):
                yield from (
                    Listed(f"{step}/{name}") for name in ("checkpoint.json", *_TENSOR_FILES)
                )
    # `learn` deletes a stage's checkpoints, and leaves its logs.
    is_trained = has_run or ("sentilare.json" in names and _header(folder, "sentilare.json"))
    if is_trained and _starts(folder, "logs/metrics.jsonl", rb'\Z|\{"step": \d+, "\w+/'):
        yield Listed("logs/metrics.jsonl")
        if _starts(folder, "logs/curves.png", rb"(?s)\x89PNG.*Matplotlib"):
            yield folder.describe("logs/curves.png")
        for name in folder.names("logs/tensorboard"):
            if _starts(folder, name, rb"(?s).{0,40}brain\.Event"):
                yield Listed(name)


def _demo(folder: Place, names: set[str]) -> Iterator[Listed]:
    is_demo = {"labelled.jsonl", "corpus"} <= names and _header(folder, "pretrained/sentilare.json")
    if is_demo and folder.digest("labelled.jsonl") == _DEMO_LABELS:
        yield folder.describe("labelled.jsonl")


def _work(folder: Place, names: set[str]) -> Iterator[Listed]:
    if "work" not in names:
        return
    if _header(folder, "work/labels/_manifest.json"):  # `distill` wrote it.
        yield Listed("work/labels", "subfolder")
        if _starts(folder, "work/revised.jsonl", rb'\{"(id|text)": '):
            yield folder.describe("work/revised.jsonl")
    if not _starts(folder, "work/learn", rb"\Z"):
        return
    yield from map(Listed, ("work/learn", "work/.lock"))
    for name in folder.names("work"):
        if rows := re.fullmatch(r"work/[a-z-]+-([0-9a-f]{8})\.jsonl", name):
            lines = folder.read(name).decode(errors="replace").splitlines(keepends=True)
            if json_digest(lines).startswith(rows[1]):
                yield folder.describe(name)
        elif re.fullmatch(rf"work/({_STAGES})-[0-9a-f]{{8}}", name) and adopt(folder.below(name)):
            yield Listed(name, "subfolder")
