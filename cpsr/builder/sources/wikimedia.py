"""Which files make up a wiki's latest complete dump, by the layout of dumps.wikimedia.org."""

import re
from functools import cache, partial

import httpx
import msgspec

from cpsr.builder.sources.fetching import RemoteFile, fetch_text
from cpsr.errors import CpsrError

_DATED_FOLDER = re.compile(r"""href=["'](?:[^"']*/)?(\d{4}-?\d\d-?\d\d)/?["']""")
_SUM = re.compile(r"^([0-9a-fA-F]{64}) +\*?(?:\./)?(.+?)\s*$", re.MULTILINE)


class _File(msgspec.Struct):
    sha1: str = ""


class _Job(msgspec.Struct):
    status: str = ""
    files: dict[str, _File] = {}


class _Status(msgspec.Struct):
    jobs: dict[str, _Job]


def latest_dump(client: httpx.Client, mirror: str, wiki: str) -> tuple[str, dict[str, RemoteFile]]:
    """The date of a wiki's latest complete dump, and its files by name.

    The files are the pages, and the newest `page_props` if there is one. Pages are published in two
    places: in dated runs, which also hold the SQL tables, and in monthly exports of current
    content, which are to replace the runs' XML.
    """
    runs = _dated_folders(client, f"{mirror}/{wiki}/")
    exports = _dated_folders(client, f"{mirror}/other/mediawiki_content_current/{wiki}/")
    jobs = cache(partial(_finished_jobs, client))
    for date in sorted({*runs, *exports}, reverse=True):
        # A run's articles are smaller than the export, which has talk pages too.
        done = jobs(runs[date]) if date in runs else {}
        pages = done.get("articlesmultistreamdump") or done.get("articlesdump") or {}
        pages = {name: file for name, file in pages.items() if ".xml" in name}
        if pages := pages or (_export(client, exports[date]) if date in exports else {}):
            break
    else:
        raise CpsrError(f"{mirror} has no complete dump of {wiki}; a name looks like enwiki")
    tables = (jobs(runs[date]).get("pagepropstable") for date in sorted(runs, reverse=True))
    files = pages | (done.get("pagepropstable") or next(filter(None, tables), {}))
    for name in files:
        # A name becomes a path here.
        if not re.fullmatch(rf"{wiki}-[\w.-]+\.(bz2|gz)", name, re.ASCII):
            raise CpsrError(f"{mirror} lists a file that is no dump of {wiki}: {name!r}")
    return date, files


def _dated_folders(client: httpx.Client, url: str) -> dict[str, str]:
    names = _DATED_FOLDER.findall(fetch_text(client, url) or "")
    return {name.replace("-", ""): f"{url}{name}/" for name in names}


def _finished_jobs(client: httpx.Client, run: str) -> dict[str, dict[str, RemoteFile]]:
    try:
        text = fetch_text(client, run + "dumpstatus.json")
        jobs = msgspec.json.decode(text, type=_Status).jobs if text else {}
    except msgspec.DecodeError as error:
        raise CpsrError(f"cannot read {run}dumpstatus.json: {error}") from None
    return {
        kind: {name: RemoteFile(run + name, "sha1", file.sha1) for name, file in job.files.items()}
        for kind, job in jobs.items()
        if job.status == "done" and all(file.sha1 for file in job.files.values())
    }


def _export(client: httpx.Client, export: str) -> dict[str, RemoteFile]:
    """The files of an export; none until it is complete, when its checksums are published."""
    folder = export + "xml/bzip2/"
    sums = _SUM.findall(fetch_text(client, folder + "SHA256SUMS") or "")
    return {
        name: RemoteFile(folder + name, "sha256", digest) for digest, name in sums if ".xml" in name
    }
