"""What a chart's templates ask the cluster, and whether that serves the APIs that they ask about."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from ..._base.errors import BringupError, Reason
from ..._core.context import Context

RENDERED_FILE = re.compile(r"(charts/[^/]+/)*(templates/.*|values\.yaml)")
NAME = r"([a-z0-9][a-z0-9.-]*/v\d+(?:(?:alpha|beta)\d+)?(?:/[A-Z]\w*)?)"
QUESTION = re.compile(rf'APIVersions\.Has\s+"{NAME}"')
MENTION = re.compile(rf"(?<![\w./-]){NAME}(?![\w./-])")
READS_CLUSTER = re.compile(r"\blookup\b|\bCapabilities\b|\.Release\.(IsInstall|IsUpgrade|Revision)")
NAMED_IN_ERROR = re.compile(r"((?:charts/[^/\s]{1,255}/){0,20}templates/[^\s:]{1,1024}):\d")
CALL = re.compile(r'\b(?:include|template)\s+(?:"([^"]+)"|[($.])')
DEFINITION = re.compile(r'\bdefine\s+"([^"]+)"')
CHANGES_SHARED_DATA = re.compile(r"\b(set|unset|merge|mergeOverwrite|mustMerge|mustMergeOverwrite)\s+[($.]")


def templates_of(files: Mapping[str, bytes]) -> dict[str, str]:
    """With the files of values, since `tpl` makes a template of a value."""
    return {name: data.decode(errors="replace") for name, data in files.items() if RENDERED_FILE.fullmatch(name)}


def reads_cluster(texts: Iterable[str]) -> bool:
    return any(map(READS_CLUSTER.search, texts))


def behind_failure(templates: Mapping[str, str], said: str) -> list[str]:
    """The texts that may have had a part in the failure that Helm describes. If in doubt, that is all of them."""
    todo = NAMED_IN_ERROR.findall(said)
    if not todo or not set(todo) <= set(templates):
        return list(templates.values())
    todo += [
        name for name, text in templates.items() if name.endswith("values.yaml") or CHANGES_SHARED_DATA.search(text)
    ]
    definers = defaultdict(list)
    for name, text in templates.items():
        for helper in DEFINITION.findall(text):
            definers[helper].append(name)
    found: dict[str, str] = {}
    while todo:
        if (name := todo.pop()) not in found:
            found[name] = templates[name]
            helpers = CALL.findall(found[name])
            if "" in helpers:  # Its name is computed.
                return list(templates.values())
            todo += [definer for helper in helpers for definer in definers[helper]]
    return list(found.values())


def asked_apis(files: Mapping[str, bytes]) -> set[str]:
    """Each as group/version or group/version/Kind. If a helper asks, it may be about any API that the chart names."""
    text = "\n".join(templates_of(files).values())
    asked = QUESTION.findall(text)
    return set(asked if len(asked) == text.count("APIVersions") else MENTION.findall(text))


def group_version(api: str) -> str:
    return "/".join(api.split("/")[:2])


def served_apis(ctx: Context, apis: Collection[str]) -> dict[str, bool]:
    versions = set(ctx.cluster.discovery.versions(ctx.deadline)) if apis else set()
    with_kinds = versions & {group_version(api) for api in apis if api != group_version(api)}
    served = versions.union(*ctx.each(lambda version: _with_kinds(ctx, version), with_kinds))
    return {api: api in served for api in apis}


def flags_for(ctx: Context) -> list[str]:
    """They tell a Helm that does not ask the cluster what that serves."""
    versions = ["v1", *ctx.cluster.discovery.versions(ctx.deadline)]
    served = ctx.each(lambda version: _with_kinds(ctx, version), versions)
    return ["--kube-version", ctx.cluster.version(), *(f"--api-versions={','.join(apis)}" for apis in served)]


def _with_kinds(ctx: Context, version: str) -> list[str]:
    try:
        kinds = list(ctx.cluster.discovery.resources(version, ctx.deadline, no_retry=True))
    except BringupError as error:
        if error.reason is not Reason.SERVER_ERROR:
            raise
        kinds = []  # An aggregated API that is down.
    return [version, *(f"{version}/{kind}" for kind in kinds)]
