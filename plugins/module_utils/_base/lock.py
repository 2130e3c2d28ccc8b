"""The lock file: the version and the digest that each entry of the variables stands for. docs/lock.md has its format.

An entry is found by what the variables declare, and not by its host. So hosts that declare the same share an entry.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from .errors import BringupError, Reason, invalid
from .masking import with_hidden
from .objects import Object
from .secret_fields import is_secret_name
from .text import listing, nearest
from .versions import is_exact, sort_key, without_v

FORMAT = 1
OPERATORS, CHARTS, URLS = SECTIONS = ("operators", "charts", "urls")
TEXTS = ("name", "channel", "version", "digest")
DIGEST = re.compile(r"[a-z0-9]+:[0-9a-f]{32,}")
# The parameters of a signed URL, as S3, CloudFront, Google Cloud Storage and Azure write them.
SIGNATURE = re.compile(r"sig|(x-\w+-)?signature", re.IGNORECASE)
SIGNING = re.compile(r"x-(amz|goog)-.*|expires|policy|googleaccessid|s([teprv]|pr|ip|k\w+)", re.IGNORECASE)


class Request(NamedTuple):
    """What the variables ask for."""

    section: str
    name: str  # A package, a chart or a URL.
    declared: tuple[tuple[str, str], ...] = ()  # The options that choose among its versions.

    @classmethod
    def of(cls, section: str, name: str, /, **declared: str) -> Request:
        return cls(section, name, tuple(sorted((option, value) for option, value in declared.items() if value)))

    def __str__(self) -> str:
        options = listing(f"`{option}: {value}`" for option, value in self.declared)
        return f"{self.name} with {options}" if self.declared else self.name

    @property
    def version(self) -> str:
        return dict(self.declared).get("version", "")

    @property
    def in_any_version(self) -> Request:
        return self._replace(declared=tuple(each for each in self.declared if each[0] != "version"))


class Locked(NamedTuple):
    request: Request
    version: str = ""
    digest: str = ""  # Empty if no image could be read.
    channel: str = ""
    dependencies: tuple[Locked, ...] = ()

    def as_data(self) -> Object:
        data = {
            "name": self.request.name,
            "declared": dict(self.request.declared),
            "channel": self.channel,
            "version": self.version,
            "digest": self.digest,
            "dependencies": [each.as_data() for each in self.dependencies],
        }
        return {key: value for key, value in data.items() if value}

    @classmethod
    def from_data(cls, section: str, data: Any) -> Locked:
        if not isinstance(data, Mapping) or not data.get("name"):
            raise _damaged(f"an entry of `{section}` has no `name`")
        where, declared = f"the entry for {data['name']}", data.get("declared") or {}
        _refuse_other_keys(data, (*TEXTS, "declared", "dependencies"), where)
        if not isinstance(declared, Mapping):
            raise _damaged(f"`declared` in {where} is no mapping")
        for key, value in (*((key, data.get(key, "")) for key in TEXTS), *declared.items()):
            if not isinstance(key, str) or not isinstance(value, str):
                raise _damaged(f"`{key}` in {where} is no text in quotes")
        for key in {OPERATORS: ("version",), CHARTS: ("version", "digest"), URLS: ("digest",)}[section]:
            if not data.get(key):
                raise _damaged(f"{where} has no `{key}`")
        if data.get("digest") and not DIGEST.fullmatch(data["digest"]):
            raise _damaged(f"`digest` in {where} is no digest")
        return cls(
            Request.of(section, data["name"], **declared),
            version=data.get("version", ""),
            digest=data.get("digest", ""),
            channel=data.get("channel", ""),
            dependencies=tuple(cls.from_data(section, each) for each in _entries(data, "dependencies")),
        )

    def refuse_other_digest(self, what: str, digest: str) -> None:
        if digest != self.digest:
            raise BringupError(
                Reason.LOCK_MISMATCH,
                f"{what} has the digest {digest}, but the lock file has {self.digest}. If you trust the new content, "
                "run cluster_lock with this item in `bringup_update`.",
            )


@dataclass(frozen=True)
class Lock:
    entries: Mapping[Request, Sequence[Locked]] = field(default_factory=dict)  # Several only if a token chooses.

    @classmethod
    def of(cls, entries: Iterable[Locked]) -> Lock:
        grouped: dict[Request, list[Locked]] = {}
        for entry in sorted(set(entries)):
            grouped.setdefault(entry.request, []).append(entry)
        return cls(grouped)

    @classmethod
    def from_data(cls, data: Any, _option: str = "") -> Lock:
        if not isinstance(data, Mapping) or "format" not in data:
            raise invalid(
                "This is no lock file, since it has no `format`. Give the file that cluster_lock has written."
            )
        if str(data["format"]) != str(FORMAT):
            raise invalid(
                f"The lock file has the format {data['format']!r}, and this release reads only the format {FORMAT}. "
                "Upgrade the collection."
            )
        _refuse_other_keys(data, ("format", *SECTIONS), "it")
        lock = cls.of(Locked.from_data(section, each) for section in SECTIONS for each in _entries(data, section))
        for request, entries in lock.entries.items():
            if len(entries) > 1 and request.section != URLS:
                raise _damaged(f"it has two different entries for {request}")
        return lock

    def as_data(self) -> Object:
        data: Object = {"format": FORMAT}
        for entry in sorted(self.all, key=lambda each: SECTIONS.index(each.request.section)):
            data.setdefault(entry.request.section, []).append(entry.as_data())
        return data

    @property
    def all(self) -> list[Locked]:
        return [entry for entries in self.entries.values() for entry in entries]

    def get(self, request: Request) -> Locked | None:
        """An exact version also fits an entry that has come to that version by itself."""
        if request in self.entries:
            return self.entries[request][0]
        version = without_v(request.version)
        same = (each for each in self._in_any_version(request) if without_v(each.version) == version)
        return next((each._replace(request=request) for each in same), None) if version else None

    def closest(self, request: Request) -> Locked | None:
        """Its own entry, or else the newest of those that declare the same but for `version`."""
        others = self._in_any_version(request)
        return self.get(request) or max(others, key=lambda each: sort_key(each.version), default=None)

    def require(self, request: Request) -> Locked:
        entry = self.get(request)
        if entry and is_exact(request.version) and without_v(entry.version) != without_v(request.version):
            problem = f"has version {entry.version} for {request}"
        elif entry:
            return entry
        elif others := self._of_name(request):
            has = listing(
                f"version {each.version} for {each.request}" if each.version else f"one for {each.request}"
                for each in others
            )
            problem = f"has no entry for {request}. It has {has}"
        else:
            problem = f"has no entry for {request}"
        raise BringupError(Reason.LOCK_MISMATCH, f"The lock file {problem}. Run cluster_lock, and review the file.")

    def check_url(self, download: Locked) -> None:
        if [each.digest for each in self._of_name(download.request)] == [download.digest]:
            return  # All that is locked for this address. So a token that we do not know for one may change too.
        entry = self.require(download.request)
        if download not in self.entries[download.request]:
            entry.refuse_other_digest(download.request.name, download.digest)

    def _of_name(self, request: Request) -> list[Locked]:
        return [each for each in self.all if each.request[:2] == request[:2]]

    def _in_any_version(self, request: Request) -> list[Locked]:
        wanted = request.in_any_version
        return [each for each in self.all if each.request.in_any_version == wanted]


class Proposal(NamedTuple):
    """The entry that one cluster would like."""

    entry: Locked
    accepts: Sequence[str] | None = None  # The versions that the cluster can reach. None stands for all.
    is_running: bool = False  # The version was taken from what runs.
    dependencies: Sequence[Proposal] = ()  # For those of the entry that the cluster has looked into.

    def as_data(self) -> Object:
        nested = {"entry": self.entry.as_data(), "dependencies": [each.as_data() for each in self.dependencies]}
        return {**self._asdict(), "section": self.entry.request.section, **nested}

    @classmethod
    def from_data(cls, data: Object) -> Proposal:
        entry, dependencies = Locked.from_data(data["section"], data["entry"]), map(cls.from_data, data["dependencies"])
        return cls(entry, data["accepts"], data["is_running"], list(dependencies))


@dataclass(frozen=True)
class Relocking:
    """What cluster_lock starts from, for one item."""

    old: Lock
    is_updated: bool  # Whether `bringup_update` names the item.
    update: Sequence[str] = ()

    def names(self, dependency: str) -> bool:
        """Whether `bringup_update` does."""
        return any(fnmatchcase(dependency, pattern) for pattern in self.update)


def public_address(address: str, vault_values: Iterable[str]) -> str:
    """A URL as the lock file has it, which is committed."""
    found = (each for value in vault_values for each in re.finditer(re.escape(value), address))
    return with_hidden(address, (each.span() for each in found)) if "://" in address else address


def query_checksum(address: str, vault_values: Sequence[str]) -> str:
    """Tells URLs apart by their queries, less what only grants access. Empty if nothing else is there.

    The file does not get the rest as it is, since any parameter may hold a token.
    """
    given = filter(None, address.partition("#")[0].partition("?")[2].split("&"))
    named = sorted(((unquote_plus(each.partition("=")[0]), each) for each in given), key=lambda each: each[0])
    is_signed = any(SIGNATURE.fullmatch(name) for name, _parameter in named)
    choosing = [
        parameter
        for name, parameter in named
        if not (is_secret_name(name) or SIGNATURE.fullmatch(name) or (is_signed and SIGNING.fullmatch(name)))
        and not any(value in parameter for value in vault_values)
    ]
    return hashlib.sha256("&".join(choosing).encode()).hexdigest()[:8] if choosing else ""


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


Proposed = list[tuple[str, Proposal]]  # Each with its host.


def agreed(old: Lock, proposals: Mapping[str, Sequence[Proposal]], *, is_whole_fleet: bool) -> Lock:
    """One entry for each request of the hosts. Unless they are the whole fleet, what others may need stays."""
    by_request = _by_request((host, each) for host, listed in sorted(proposals.items()) for each in listed)
    entries = [] if is_whole_fleet else [each for each in old.all if each.request not in by_request]
    for request, found in by_request.items():
        if request.section == URLS:  # The token of each host may choose its content.
            before = old.entries.get(request, ())
            entries += [proposal.entry for _host, proposal in found]
            entries += before if len(before) > 1 and not is_whole_fleet else ()
        else:
            entry = _agreed_entry(request, found, old.get(request))
            entries.append(entry if is_whole_fleet else _with_earlier_dependencies(entry, old.get(request)))
    return Lock.of(entries)


def held_back(lock: Lock, proposals: Mapping[str, Sequence[Proposal]]) -> Iterator[str]:
    """A sentence for each entry that is older than a host would like, since another host cannot follow."""
    for request, found in _by_request((host, each) for host in sorted(proposals) for each in proposals[host]).items():
        version = lock.entries[request][0].version
        newest = max((each.entry.version for _host, each in found), key=sort_key)
        hosts = dict.fromkeys(host for host, each in found if each.accepts is not None and newest not in each.accepts)
        if hosts and sort_key(newest) > sort_key(version):
            yield f"{request} stops at {version}, since {newest} is not known to be in reach of {listing(hosts)}."


def _by_request(proposals: Iterable[tuple[str, Proposal]]) -> dict[Request, Proposed]:
    grouped: dict[Request, Proposed] = {}
    for host, proposal in proposals:
        grouped.setdefault(proposal.entry.request, []).append((host, proposal))
    return grouped


def _with_earlier_dependencies(entry: Locked, old: Locked | None) -> Locked:
    """The hosts of this run may have an item for a dependency, and the others none."""
    if old is None or old.version != entry.version:
        return entry
    dependencies = {each.request: each for each in (*old.dependencies, *entry.dependencies)}
    return entry._replace(dependencies=tuple(sorted(dependencies.values())))


def _agreed_entry(request: Request, found: Proposed, old: Locked | None) -> Locked:
    """The highest version that every host can reach, and rather one that runs somewhere."""
    reached = [each.accepts for _host, each in found if each.accepts is not None]
    fitting = [each for _host, each in found if all(each.entry.version in versions for versions in reached)]
    if not fitting and old:
        return old
    if not fitting:
        wanted = listing(f"{each.entry.version} on {host}" for host, each in found)
        raise BringupError(
            Reason.LOCK_MISMATCH,
            f"Not every host can reach one of these versions of {request}: {wanted}. Give those hosts a `version` or "
            "a `channel` of their own, with `bringup_overrides`.",
        )
    best = max(fitting, key=lambda each: (each.is_running, sort_key(each.entry.version))).entry
    digests = {each.entry.digest: host for host, each in found if each.entry.version == best.version}
    if len(digests.keys() - {"", old.digest if old else ""}) > 1:
        each_has = listing(f"{digest} on {host}" for digest, host in digests.items() if digest)
        raise BringupError(
            Reason.LOCK_MISMATCH,
            f"Version {best.version} of {request} differs between the hosts: {each_has}. Give them the same catalog "
            "or repository, or name each one's `source` with `bringup_overrides`.",
        )
    is_new = [digest for digest in digests if digest and not (old and digest == old.digest)]
    # A host that has an item for a dependency does not propose it.
    same = [(host, each) for host, each in found if each.entry.version == best.version]
    needed = _by_request(
        (host, need) for host, each in same for need in each.dependencies or map(Proposal, each.entry.dependencies)
    )
    before = {each.request: each for each in old.dependencies} if old and old.version == best.version else {}
    dependencies = sorted(_agreed_entry(need, wishes, before.get(need)) for need, wishes in needed.items())
    return best._replace(digest=next(iter(is_new), max(digests)), dependencies=tuple(dependencies))


def _entries(data: Mapping[str, Any], key: str) -> list[Any]:
    listed = data.get(key) or []
    if not isinstance(listed, list):
        raise _damaged(f"`{key}` is no list")
    return listed


def _refuse_other_keys(data: Mapping[Any, Any], known: Sequence[str], where: str) -> None:
    for key in (str(key) for key in data if key not in known):
        near = nearest(key, known)
        raise _damaged(f"{where} has the unknown key `{key}`" + (f", where `{near[0]}` may be meant" if near else ""))


def _damaged(problem: str) -> BringupError:
    return invalid(f"The lock file is damaged: {problem}. Correct it, or take it back from version control.")
