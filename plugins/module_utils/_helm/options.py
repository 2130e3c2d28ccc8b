"""The options of helm_release."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._base.ciphertext import refuse_ciphertext
from .._base.errors import BringupError, Problems, at, invalid
from .._base.lock import Locked
from .._base.objects import Object, same
from .._base.options import flag, mapping, options_of, raw, text
from .._base.text import listing
from .._core.option_values import namespace_name, quoted
from .._core.options import CrdSafety, Inputs, NamespaceMetadata, ReadinessOptions, timeout_option
from .._manifests import sources
from .._manifests.sources import Source
from .chart.files import Chart
from .chart.values import merged_values, read_values

RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
LONGEST_NAME = 53


def _release_name(value: str, option: str) -> str:
    if len(value) > LONGEST_NAME or not RELEASE_NAME.fullmatch(value):
        raise invalid(
            f'`{option}` "{value}" cannot be a release\'s name. Use at most {LONGEST_NAME} lower-case letters, digits, '
            "dashes and dots, and begin and end with a letter or a digit."
        )
    return value


@dataclass
class Lookups:
    """What the task has found out already. A stack may check an item more than once."""

    helm_major: int = 0
    chart: Chart | None = None
    hooks_found: dict[str, set[tuple[str, ...]]] = field(default_factory=dict)  # At the first check, by operation.
    was_cut_off: bool = False  # An outage has made Helm fail.


@dataclass(frozen=True)
class HelmOptions(CrdSafety, NamespaceMetadata, ReadinessOptions):
    name: str = text("The release's name.", required=True, aliases=["release_name"], parse=_release_name)
    namespace: str = text(
        "The release's namespace; created if missing.",
        default="default",
        aliases=["release_namespace"],
        parse=namespace_name,
    )
    state: str = text(
        "V(absent) uninstalls the release. Its CRDs, claims and namespaces stay, unless O(purge) is set.",
        default="present",
        choices=["present", "absent"],
        aliases=["release_state"],
    )
    chart: str = text(
        [
            "A chart's folder or archive, an C(oci://) reference, the URL of an archive, or a name in O(repo).",
            "A folder or archive is found on the controller, as M(ansible.builtin.copy) finds files. If there is "
            "none, C(alias/name) means a repository that C(helm repo add) has added where the module runs.",
        ],
        aliases=["chart_ref"],
    )
    repo: str = text("The URL of a chart repository, or C(oci://) and a registry's path.", aliases=["chart_repo_url"])
    version: str = raw(
        "The chart's version, or a range such as V(~1.4). Left out, it is the latest. Only with an exact version can "
        "a rerun do without a download.",
        "",
        aliases=["chart_version"],
        parse=quoted,
    )
    values: Object = mapping(
        "Values, which override those of O(values_files). Values of earlier runs are not reused.",
        aliases=["release_values"],
    )
    values_files: Any = raw(
        "A file or https URL with values, or a list of them, of which later ones win. Files are found and decrypted "
        "on the controller, and those named C(*.j2) are templated."
    )
    remote_src: bool = flag("Read O(chart), O(values_files) and O(repo_ca_cert) where the module runs.")
    repo_username: str = text("The user name for the repository or registry.")
    repo_password: str = text("The password or token for O(repo_username).", no_log=True)
    repo_ca_cert: str = text("The file of the authority that signed the repository's or registry's certificate.")
    pass_credentials: bool = flag(
        "Send the repository's credentials also to another host or port, if its index points there.",
        no_log=False,
    )
    plain_http: bool = flag("Reach an OCI registry without TLS. One on loopback needs no such option.")
    binary_path: str = text("The C(helm) program, 3.14 or later. Left out, it is looked for on C(PATH).", type="path")
    skip_crds: bool = flag(
        "Leave the chart's C(crds/) folders alone: their CRDs are not installed, upgraded, repaired or purged. CRDs "
        "among the templates are not affected."
    )
    hooks_after_ready: bool = flag(
        "Start post-install and post-upgrade hooks only once the workloads are ready, as C(helm --wait) does."
    )
    run_tests: bool = flag(
        "Run the chart's tests once a new revision is ready, as C(helm test) does. A failed test fails the task, and "
        "the next run repeats the tests."
    )
    rollback_on_failure: bool = flag(
        "If an upgrade fails or does not become ready, go back to the last good revision. The task still fails. The "
        "rollback gets at least 60 s, even after O(wait_timeout).",
        aliases=["atomic"],
    )
    repair: bool = flag("Free a release that someone else's Helm has left pending, by marking that revision failed.")
    purge: bool = flag(
        "Let an upgrade and O(state=absent) delete CRDs with their objects, volumes, volume claims, what the chart "
        "marks with C(helm.sh/resource-policy), and the release's own namespaces if they hold nothing else. Also let "
        "Helm replace a hook that is or owns such data, and delete a Secret whose value the chart generated."
    )
    wait_timeout: float = timeout_option(600)

    local_chart: Sequence[Source] = ()
    vault_values: Sequence[Object] = ()
    # The values files that Helm 3 and 4 read differently, each with what Helm 4 finds wrong in it, if anything.
    several_documents: Mapping[str, BringupError | None] = field(default_factory=dict)
    values_by_helm: Mapping[int, Object] = field(default_factory=dict)  # Only if there are any. See `for_helm`.
    repo_ca: bytes = b""
    locked: Locked | None = None
    vault_values_in_address: Sequence[str] = ()  # In `repo` and `chart`.
    lookups: Lookups = field(default_factory=Lookups, compare=False)

    @classmethod
    def check_written(cls, given: Object) -> None:
        """`given` has the aliases that the user wrote. Each is a name in kubernetes.core's `helm`."""
        written = {
            alias: name
            for name, option in options_of(cls).items()
            for alias in option.spec.get("aliases", ())
            if given.get(alias) is not None
        }
        if written and given.get("purge"):
            raise invalid(
                f"`purge` is ambiguous beside {listing(f'`{alias}`' for alias in written)}: in kubernetes.core's "
                "`helm` it drops the release's history, and here it deletes CRDs and volume claims. Remove `purge` to "
                "keep the data; the history goes anyway. To delete the data, keep `purge` and write "
                f"{listing(f'`{name}` for `{alias}`' for alias, name in written.items())}."
            )

    def loaded(self, inputs: Inputs) -> HelmOptions:
        options = replace(self, namespace=self.namespace or "default")
        if self.state == "absent":
            try:
                return options._with_files(inputs)
            except BringupError:  # A release must be removable after its files have gone.
                return replace(options, chart="")
        inputs.learn_patches(self.patches)
        hidden = inputs.vault_values_in(f"{self.repo} {self.chart}")
        return replace(options._with_files(inputs), vault_values_in_address=hidden)

    def _with_files(self, inputs: Inputs) -> HelmOptions:
        self._refuse_contradictions()
        problems, for_helm_3, for_helm_4, vault_values = Problems(), [], [], []
        several_documents: dict[str, BringupError | None] = {}
        for index, entry in enumerate(sources.listed(self.values_files)):
            with problems.catch(), at("values_files", index):
                for source in inputs.files(entry, "values_files"):
                    first = whole = read_values(source.data, source.name, all_documents=False)
                    try:
                        whole = read_values(source.data, source.name)
                    except BringupError as error:
                        several_documents[source.name] = error
                    if not same(first, whole):
                        several_documents[source.name] = None
                    for_helm_3.append(first)
                    for_helm_4.append(whole)
                    vault_values += [first, whole] if source.encrypted else []
        problems.raise_any()
        by_helm = {3: merged_values([*for_helm_3, self.values]), 4: merged_values([*for_helm_4, self.values])}
        for values in by_helm.values():
            refuse_ciphertext(values, "The release's values")
        if any(several_documents.values()):
            del by_helm[4]
        return replace(
            self,
            values=by_helm[max(by_helm)],
            several_documents=several_documents,
            values_by_helm=by_helm if several_documents else {},
            vault_values=vault_values,
            local_chart=() if self.repo or sources.URL.match(self.chart) else inputs.chart(self.chart),
            repo_ca=inputs.files(self.repo_ca_cert, "repo_ca_cert")[0].data if self.repo_ca_cert else b"",
        )

    def for_helm(self, major: int) -> HelmOptions:
        """With the values as this version of Helm reads them."""
        for error in filter(None, self.several_documents.values() if major >= 4 else ()):
            raise error
        return replace(self, values=self.values_by_helm.get(min(major, 4), self.values))

    def _refuse_contradictions(self) -> None:
        if not self.chart.strip():
            raise invalid("`chart` is missing. Give a folder, an archive, a URL, or a name and `repo`.")
        if self.repo and sources.URL.match(self.chart):
            raise invalid("`chart` is a URL, and so needs no `repo`. Remove `repo`, or give just the chart's name.")
        if self.repo and not sources.URL.match(self.repo):
            raise invalid("`repo` must be a URL, such as https://charts.example.com or oci://example.com/charts.")
        if bool(self.repo_username) != bool(self.repo_password):
            raise invalid("Give both `repo_username` and `repo_password`, or neither.")
