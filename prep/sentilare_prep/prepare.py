"""`sentilare prep`: raw reviews to an annotated corpus."""

import tempfile
from dataclasses import dataclass

from sentilare.corpus import REJECTED
from sentilare.errors import SentilareError
from sentilare.files import json_digest
from sentilare.knowledge.pack import Pack
from sentilare.readers.reviews import ReviewStream
from sentilare.records import Review
from sentilare_prep.config import PrepConfig
from sentilare_prep.lock import locked
from sentilare_prep.output import OutputFolder
from sentilare_prep.rejections import Rejections
from sentilare_prep.shard_run import run_shards
from sentilare_prep.worker import annotation_job


@dataclass(frozen=True, kw_only=True)
class PrepResult:
    rows: int
    rejected: int
    shards_built: int
    shards_reused: int


def prepare(config: PrepConfig) -> PrepResult:
    if not config.inputs:
        raise SentilareError("Name the reviews to read: sentilare prep INPUT... --out DIR")
    pack = Pack(config.knowledge)
    job = annotation_job(pack, pack.identity(config.attention, config.fast))
    stream = ReviewStream(config.inputs, config, exclude=config.out)
    with tempfile.TemporaryFile() as log:
        rejections = Rejections(log, config.max_rejected)
        output = OutputFolder(config.out)
        with locked(output.filesystem, output.path, output.location):
            output.survey(job.header)
            reviews = (row for row in rejections.watch(stream) if isinstance(row, Review))
            run = run_shards(reviews, lambda: stream.fraction_read, job, output, config)
            log.seek(0)
            output.write(REJECTED, log)
            rejections.check(f"{output.location}/{REJECTED}")
            counts = {"rows": rejections.accepted, "rejected": rejections.causes.total()}
            manifest = {**job.header, **counts, "rejected_by_cause": rejections.causes}
            output.publish(manifest, run.shards, _store_pack(pack, output))
    return PrepResult(**counts, shards_built=run.built, shards_reused=run.reused)


def _store_pack(pack: Pack, output: OutputFolder) -> list[str]:
    """A model trained on this corpus has to annotate as prep did, so the pack goes along."""
    if pack.is_built_in:
        return []
    names = [f"_knowledge-{json_digest(pack.digests)}/{name}" for name in pack.file_names]
    for name, source in zip(names, pack.file_names, strict=True):
        with (pack.folder / source).open("rb") as file:
            output.write(name, file)
    return names
