"""Pictures in an S3 bucket, through fsspec."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from memeaudit.workflows.errors import TransientError, UserError, require_extra
from memeaudit.workflows.storage.store import ContentStore

_AT_ONCE = 16


class BucketStore(ContentStore):
    """`identity` gives the workspace's. Nothing is imported or asked of the server before the first use."""

    def __init__(self, url: str, identity: Callable[[], str]) -> None:
        if not re.fullmatch(r"s3://[\w.-]+(/[\w./=-]*)?", url):
            raise UserError("The pictures' URL must look like s3://BUCKET/FOLDER.")
        require_extra("s3fs", "s3", "Keeping pictures in S3")
        self._url = url.rstrip("/")
        self._marker = f"{self._url}/identity"
        self._identity = identity

    def connect(self) -> None:
        with self._plain_errors():
            _ = self._files

    @cached_property
    def _files(self) -> Any:
        import fsspec

        # Without keys, botocore would ask a cloud's metadata address for some, wherever it runs.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        patience = {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 1}}
        files = fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False, config_kwargs=patience)
        files.retries = 3
        # If two workspaces shared a folder, erasing in one would take pictures from the other.
        marker, identity = self._marker, self._identity().encode()
        try:
            if files.cat_file(marker) != identity:
                raise UserError(
                    f"{self._url} holds another workspace's pictures. Choose a folder of its own for each, and for a "
                    "restored copy too. A restore that replaces a lost workspace takes --take-over."
                )
        except FileNotFoundError:
            files.pipe_file(marker, identity)
        except PermissionError as denied:
            # Without the right to list, AWS says this of a missing key too. A conditional write tells the two apart.
            try:
                files.pipe_file(marker, identity, mode="create")
            except FileExistsError:
                raise denied from None
        return files

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        from aiohttp import ClientError as TransportError
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (OSError, BotoCoreError, ClientError, TransportError) as error:
            advice = "Check the bucket, AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            raise TransientError(
                f"The pictures in {self._url} cannot be reached: {str(error).rstrip('.')}. {advice}"
            ) from error

    def _path(self, sha256: str) -> str:
        return f"{self._url}/{sha256[:2]}/{sha256}"

    def delete(self, sha256: str) -> None:
        with self._plain_errors():
            self._files.rm_file(self._path(sha256))

    def _read(self, sha256: str) -> bytes | None:
        with self._plain_errors():
            files = self._files
            try:
                return files.cat_file(self._path(sha256))
            except FileNotFoundError:
                return None
            except PermissionError:
                files.cat_file(self._marker)  # If that is refused too, it is the keys and not the picture.
                if self._may_list():
                    raise
                return None

    def _may_list(self) -> bool:
        bucket, _, folder = self._marker.removeprefix("s3://").partition("/")
        try:
            self._files.call_s3("list_objects_v2", Bucket=bucket, Prefix=folder, MaxKeys=1)
        except PermissionError:
            return False
        return True

    def _write(self, files: Mapping[str, bytes]) -> None:
        with self._plain_errors():
            self._files.pipe({self._path(sha256): data for sha256, data in files.items()}, batch_size=_AT_ONCE)
