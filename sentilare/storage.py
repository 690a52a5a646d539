"""Opens local paths and s3:// URIs through one interface."""

import os

import pyarrow.fs

from sentilare.errors import SentilareError

MANIFEST = "_manifest.json"
"""Heads every folder of shards that we write."""


def locate(path_or_uri: str) -> tuple[pyarrow.fs.FileSystem, str]:
    """Return the file system that holds a path or URI, and the path within it."""
    scheme, is_uri, path = path_or_uri.partition("://")
    if not is_uri:
        # Unlike pathlib, these leave links and a name such as ~draft.csv as they are.
        local = os.path.abspath(os.path.expanduser(path_or_uri))  # noqa: PTH100, PTH111
        return pyarrow.fs.LocalFileSystem(), local
    if scheme != "s3":
        raise SentilareError(f"{path_or_uri!r}: only local paths and s3:// URIs are supported")
    bucket = path.partition("/")[0]
    if not bucket:
        raise SentilareError(f"{path_or_uri!r}: the bucket is missing; write s3://BUCKET/PATH")
    return _connect_to_s3(bucket), path.rstrip("/")


def s3_endpoint() -> str | None:
    """Return the address of the user's own S3 server, or None for Amazon's."""
    address = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return address if not address or "://" in address else f"https://{address}"


def _connect_to_s3(bucket: str) -> pyarrow.fs.FileSystem:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if endpoint := s3_endpoint():
        # Amazon knows nothing of another server's buckets, so it is never asked for the region.
        return pyarrow.fs.S3FileSystem(endpoint_override=endpoint, region=region or "us-east-1")
    try:
        return pyarrow.fs.S3FileSystem(region=region or pyarrow.fs.resolve_s3_region(bucket))
    except (OSError, ValueError) as error:
        raise SentilareError(
            f"s3://{bucket}: cannot find the bucket's region ({error}); set AWS_REGION"
        ) from error
