"""Gets the chart: from the task's files, a repository, a URL or an OCI registry."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ..._base import versions
from ..._base.errors import BringupError, Reason, invalid
from ..._base.lock import digest_of
from ..._base.objects import Object
from ..._base.text import listing, nearest
from ..._core.context import Context
from ..._kube.process import private_folder
from ..._kube.proxies import is_loopback
from ..options import HelmOptions
from ..running import messages
from ..running.program import Helm, Reply, helm_for
from .files import Chart

ALIAS = "repository"  # Of the one repository in the configuration that we give Helm.
ADDED_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")
ANY_VERSION = ">=0.0.0-0"
RETRY_PAUSES = (1, 2, 4)  # Seconds.
DOCKER_HUB_HOSTS = ("docker.io", "registry-1.docker.io", "index.docker.io")
DOCKER_HUB_KEY = "https://index.docker.io/v1/"  # Helm looks for Docker Hub's credentials under this name alone.
TAG_OR_DIGEST = re.compile(r"oci://[^/]+/[^:@]+(:(?P<tag>[^:@/]+))?(@(?P<digest>\w+:\w+))?")


def source_of(ctx: Context, options: HelmOptions) -> str:
    """What identifies the chart, and the part of it that we apply."""
    return _identity(ctx, options) + (" skip_crds" if options.skip_crds else "")


def _identity(ctx: Context, options: HelmOptions) -> str:
    """Only a chart without an exact version has to be downloaded for this."""
    if options.locked:
        return options.locked.digest
    tag, _digest = tag_and_digest(options.chart)
    is_pinned = versions.is_exact(options.version or tag) or "@sha256:" in options.chart
    if is_local(options) or not is_pinned:
        return chart_of(ctx, options).digest
    return " ".join([*shown_origin(options), options.version])


def shown_origin(options: HelmOptions) -> tuple[str, str]:
    """The repository and the chart, without credentials."""
    return shown_address(options.repo), shown_address(
        options.local_chart[0].name if options.local_chart else options.chart
    )


def has_versions(options: HelmOptions) -> bool:
    """Whether `version` chooses the chart. It does not where `chart` is one archive, or has a tag or a digest."""
    is_one_file = is_local(options) or options.chart.startswith(("http://", "https://"))
    return not is_one_file and not any(tag_and_digest(options.chart))


def chart_of(ctx: Context, options: HelmOptions) -> Chart:
    if options.lookups.chart is None:
        chart = _local(options) if is_local(options) else _downloaded(ctx, options)
        if options.locked:
            what = f"Version {chart.version} of the chart {options.locked.request.name}"
            options.locked.refuse_other_digest(what, digest_of(chart.archive))
        is_other_version = versions.without_v(options.version) != versions.without_v(chart.version)
        if not has_versions(options) and versions.is_exact(options.version) and is_other_version:
            message = f"{chart.origin} is version {chart.version}, not {options.version}. Correct `version` or `chart`."
            raise BringupError(Reason.VERSION_NOT_FOUND, message)
        options.lookups.chart = chart
        ctx.progress.finish_item(ctx.label)  # Or the heartbeat would go on saying that we wait for the download.
    return options.lookups.chart


def index_of(ctx: Context, options: HelmOptions) -> bytes:
    """The index of the repository in `repo`, or of the added one that `chart` names, as Helm downloads it."""
    with helm_for(ctx, options) as helm, private_folder(in_memory=False) as cache:
        return _Download(helm, cache).index()


def credentials_for(ctx: Context, options: HelmOptions, address: str) -> tuple[str, str] | None:
    """The user name and password, from the options or else from the address."""
    url = urlsplit(address)
    username = options.repo_username or unquote(url.username or "")
    password = options.repo_password or unquote(url.password or "")
    for secret in (password, f"{username}:{password}" if password else "", url.query):
        ctx.secrets.add(secret)
    return (username, password) if username else None


def is_local(options: HelmOptions) -> bool:
    return bool(options.local_chart) and options.local_chart[0].value is None


def _local(options: HelmOptions) -> Chart:
    first, *files = options.local_chart
    if not files:
        return Chart.from_archive(first.name, first.data)
    return Chart(first.name, {file.name: file.data for file in files})


def shown_address(address: str) -> str:
    """Both the user information and the query may hold a token."""
    return re.sub(r"(?<=://)[^/]*@", "", address).partition("?")[0].rstrip("/")


def tag_and_digest(reference: str) -> tuple[str, str]:
    found = TAG_OR_DIGEST.fullmatch(reference)
    return (found["tag"] or "", found["digest"] or "") if found else ("", "")


def _downloaded(ctx: Context, options: HelmOptions) -> Chart:
    if options.local_chart and not ADDED_REPOSITORY.fullmatch(options.local_chart[0].name):
        raise BringupError(Reason.CHART_NOT_FOUND, options.local_chart[0].value)
    # An index can be larger than the room in memory, and holds no secret.
    with helm_for(ctx, options) as helm, private_folder(in_memory=False) as cache:
        download = _Download(helm, cache)
        if options.local_chart:
            return download.from_added_repository()
        address = options.repo or options.chart
        try:
            scheme = urlsplit(address).scheme
        except ValueError:
            raise invalid("The URL in `repo` or `chart` is malformed. Check its host, and any brackets.") from None
        if scheme == "oci":
            return download.from_registry(f"{address.rstrip('/')}/{options.chart}" if options.repo else address)
        return download.from_repository() if options.repo else download.from_url()


@dataclass
class _Download:
    helm: Helm
    cache: Path
    env: dict[str, str] = field(default_factory=dict)

    @property
    def _options(self) -> HelmOptions:
        return self.helm.options

    def from_repository(self) -> Chart:
        name, repo = self._options.chart, shown_address(self._options.repo)
        self._configure_repository(self._options.repo)
        self.helm.ctx.say(f"Downloading chart {name} from {repo}.")
        self._require_index(self._update(), repo)
        return self._from_index(ALIAS, name, f"The repository {repo}")

    def from_added_repository(self) -> Chart:
        alias, name = self._added_repository()
        self.helm.ctx.say(f"Downloading chart {alias}/{name}.")
        self._update(alias)
        return self._from_index(alias, name, f"The repository {alias}")

    def index(self) -> bytes:
        if self._options.repo:
            self._configure_repository(self._options.repo)
        alias = ALIAS if self._options.repo else self._added_repository()[0]
        repository = shown_address(self._options.repo) or alias
        self.helm.ctx.say(f"Reading the index of {repository}.")
        self._require_index(self._update(alias), repository)
        return Path(self._run("env", "HELM_REPOSITORY_CACHE").stdout.strip(), f"{alias}-index.yaml").read_bytes()

    def _require_index(self, updated: Reply, repository: str) -> None:
        if not updated.is_ok:
            details = [line for line in updated.stdout.splitlines() if line.startswith("\t")]
            said = messages.cause(self.helm.ctx.secrets.scrub("\n".join(details)) or updated.stderr)
            raise messages.failure(f"read the repository {repository}", said, messages.OF_DOWNLOADING)

    def _added_repository(self) -> tuple[str, str]:
        """Its alias, and the chart's name in it."""
        missing = self._options.local_chart[0]
        alias, _slash, name = missing.name.partition("/")
        if alias not in (row["name"] for row in _rows(self._run("repo", "list", "--output", "json"))):
            raise BringupError(Reason.CHART_NOT_FOUND, missing.value)
        return alias, name

    def from_url(self) -> Chart:
        """As the one entry of an index, so that neither the credentials nor the URL's query are arguments."""
        url, shown = self._options.chart, shown_address(self._options.chart)
        self._configure_repository(shown.rpartition("/")[0], credentials_in=url)
        entry = {
            "apiVersion": "v2",
            "name": "chart",
            "version": "0.0.0",
            "urls": [shown + "".join(url.partition("?")[1:])],
        }
        index = self.helm.write(f"{ALIAS}-index.yaml", _json({"apiVersion": "v1", "entries": {"chart": [entry]}}))
        self.env["HELM_REPOSITORY_CACHE"] = str(Path(index).parent)
        self.helm.ctx.say(f"Downloading chart {shown}.")
        reply = self._pull(f"{ALIAS}/chart", "0.0.0")
        if not reply.is_ok and messages.HTTP_404 in reply.stderr:
            raise BringupError(Reason.CHART_NOT_FOUND, f"There is no chart at {shown} (HTTP 404). Correct `chart`.")
        return self._pulled(reply, shown)

    def from_registry(self, address: str) -> Chart:
        url, reference = urlsplit(address), shown_address(address)
        if credentials := credentials_for(self.helm.ctx, self._options, address):
            auth = base64.b64encode(":".join(credentials).encode()).decode()
            host = url.netloc.rpartition("@")[2]
            keys = [host, DOCKER_HUB_KEY] if host.lower() in DOCKER_HUB_HOSTS else [host]
            config = {"auths": {key: {"auth": auth} for key in keys}}
            self.env["HELM_REGISTRY_CONFIG"] = self.helm.write("registry.json", _json(config))
        flags = ["--ca-file", self.helm.write("ca.pem", self._options.repo_ca)] if self._options.repo_ca else []
        if self._options.plain_http:
            flags = ["--plain-http"]
        self.helm.ctx.say(f"Downloading chart {reference}.")
        reply = self._pull(reference, self._options.version, *flags)
        if "HTTP response to HTTPS" in reply.stderr and is_loopback(url.hostname or ""):
            flags = ["--plain-http"]
            reply = self._pull(reference, self._options.version, *flags)
        if messages.NO_TAGS_OR_DIGESTS.search(reply.stderr) and any(tag_and_digest(reference)):
            raise _needs_newer_helm(reference)
        if not reply.is_ok and messages.NOT_IN_REPOSITORY.search(reply.stderr) and "credential" not in reply.stderr:
            known = self._versions_in_registry(reference, flags)
            if known:
                raise self._no_such_version(f"The chart {reference}", known)
            raise BringupError(Reason.CHART_NOT_FOUND, f"The registry has no chart {reference}. Correct `chart`.")
        return self._pulled(reply, reference)

    def _versions_in_registry(self, reference: str, flags: Sequence[str]) -> list[str]:
        """Helm cannot list tags, but it tells the highest version in a range."""
        wanted, ranges = self._options.version, [ANY_VERSION]
        if versions.is_exact(wanted):
            ranges += [f"<{wanted}", "~{}.{}".format(*versions.sort_key(wanted).numbers)]
        shown = [self._run("show", "chart", reference, f"--version={each}", *flags).stdout for each in ranges]
        return [version for text in shown for version in re.findall(r"(?m)^version: (\S+)", text)]

    def _from_index(self, alias: str, name: str, where: str) -> Chart:
        reply = self._pull(f"{alias}/{name}", self._options.version)
        if messages.NOT_IN_REPOSITORY.search(reply.stderr) and messages.HTTP_404 not in reply.stderr:
            rows = _rows(self._run("search", "repo", f"{alias}/", "--versions", "--devel", "--output", "json"))
            if known := [row["version"] for row in rows if row["name"] == f"{alias}/{name}"]:
                raise self._no_such_version(f"The chart {name}", known)
            names = sorted({row["name"].partition("/")[2] for row in rows})
            near = nearest(name, names)
            hint = f"The nearest names are {listing(near)}" if near else f"It has {listing(names)}"
            raise BringupError(Reason.CHART_NOT_FOUND, f'{where} has no chart "{name}". {hint}. Correct `chart`.')
        try:
            return self._pulled(reply, f"chart {name}")
        except BringupError as error:
            if error.reason is not Reason.UNAUTHORIZED or alias != ALIAS or self._options.pass_credentials:
                raise
            hint = "If the index points to another host or port that needs them too, set `pass_credentials`."
            raise BringupError(error.reason, f"{error.message} {hint}") from None

    def _no_such_version(self, chart: str, known: Sequence[str]) -> BringupError:
        wanted = self._options.version
        lacks = f"has no version {wanted}" if wanted else "has only pre-releases"
        message = f"{chart} {lacks}. The nearest are {listing(versions.near(wanted, known))}. Set `version` to one."
        return BringupError(Reason.VERSION_NOT_FOUND, message)

    def _configure_repository(self, url: str, credentials_in: str = "") -> None:
        entry: Object = {"name": ALIAS, "url": shown_address(url) + "".join(url.partition("?")[1:])}
        if credentials := credentials_for(self.helm.ctx, self._options, credentials_in or url):
            entry.update(username=credentials[0], password=credentials[1])
            entry["pass_credentials_all"] = self._options.pass_credentials
        if self._options.repo_ca:
            entry["caFile"] = self.helm.write("ca.pem", self._options.repo_ca)
        self.env.update(
            HELM_REPOSITORY_CONFIG=self.helm.write("repositories.yaml", _json({"repositories": [entry]})),
            HELM_REPOSITORY_CACHE=str(self.cache),
        )

    def _update(self, *aliases: str) -> Reply:
        return self._run("repo", "update", *aliases, *(["--fail-on-repo-update-fail"] if self.helm.major < 4 else []))

    def _pull(self, reference: str, version: str, *flags: str) -> Reply:
        wanted = [f"--version={version}"] if version else []
        return self._run("pull", reference, "--destination", str(self.cache / "pulled"), *wanted, *flags)

    def _pulled(self, reply: Reply, origin: str) -> Chart:
        archive = next((self.cache / "pulled").iterdir(), None)
        if not reply.is_ok or archive is None:
            raise messages.failure(f"download {origin}", messages.cause(reply.stderr), messages.OF_DOWNLOADING)
        return Chart.from_archive(origin, archive.read_bytes())

    def _run(self, *arguments: str) -> Reply:
        (self.cache / "pulled").mkdir(exist_ok=True)
        ctx, env = self.helm.ctx, {"HELM_CONTENT_CACHE": str(self.cache / "content"), **self.env}
        for seconds in RETRY_PAUSES:
            reply = self.helm.run(*arguments, env=env)
            answer = None if reply.is_ok else messages.TEMPORARY.search(reply.stdout + reply.stderr)
            if not answer or (ctx.deadline.seconds > 1 and ctx.deadline.left <= seconds):
                return reply
            ctx.say(f"The chart's server failed ({answer[0]}). Trying again in {seconds} s.")
            ctx.deadline.pause(seconds)
        return self.helm.run(*arguments, env=env)


def _needs_newer_helm(reference: str) -> BringupError:
    tag, digest = tag_and_digest(reference)
    version = f'`version: "{tag}"`' if tag else "`version`"
    return BringupError(
        Reason.INVALID_OPTIONS,
        f"This Helm is too old to take a {'digest' if digest else 'tag'} in a chart's reference, as in {reference}. "
        f"Remove it from `chart` and set {version}, or use a newer Helm, such as 3.19.",
    )


def _rows(reply: Reply) -> list[dict[str, str]]:
    try:
        return list(json.loads(reply.stdout))
    except (TypeError, ValueError):
        return []


def _json(value: object) -> bytes:
    return json.dumps(value).encode()
