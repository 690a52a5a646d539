"""Prep's job: a shard of reviews in, the same rows with their knowledge out."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pyarrow as pa

from sentilare import corpus
from sentilare.knowledge.annotator import Annotator, Tagged
from sentilare.knowledge.identity import Identity
from sentilare.knowledge.pack import Pack
from sentilare.knowledge.tables import knowledge_columns
from sentilare_prep.job import Job


class AnnotatingWorker:
    def __init__(self, identity: Identity, folders: Mapping[str, Path]) -> None:
        # A node with another release of sentilare is refused here, before it annotates anything.
        self._annotator = Annotator.matching(identity, Pack(folders.get("pack")), "The corpus")

    def draft(self, rows: pa.Table) -> tuple[pa.Table, Tagged]:
        return rows.select(["id", "rating"]), self._annotator.tag(rows["text"].to_pylist())

    def finish(self, draft: tuple[pa.Table, Tagged]) -> pa.Table:
        rows, tagged = draft
        knowledge = knowledge_columns(self._annotator.resolve(tagged))
        columns = {"id": rows["id"], "text": tagged.texts, "rating": rows["rating"], **knowledge}
        return pa.table(columns, schema=corpus.SCHEMA)


def annotation_job(pack: Pack, identity: Identity) -> Job:
    encodes = identity.encoder is not None
    return Job(
        header={"format": corpus.FORMAT, "version": corpus.VERSION, "annotator": asdict(identity)},
        make_worker=partial(AnnotatingWorker, identity),
        folders={} if pack.is_built_in else {"pack": pack.folder},
        uses_gpus=encodes,
        worth_ray=600_000 if encodes else 20_000_000,
    )
