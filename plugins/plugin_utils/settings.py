"""Declares the playbooks' variables that are no option of a module. `make docs` puts them into the JSON Schema."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..module_utils._base.options import entries, flag, number, raw, text, texts


@dataclass(frozen=True)
class WaveSettings:
    name: str = text("The wave's name.", required=True)
    hosts: Sequence[str] = texts("A pattern of hosts, or a list of them.", required=True)
    batch: Any = raw("How many of its clusters run at once: a number, a percentage or a list of them.")
    max_failures: Any = raw("How many of its clusters may fail: a number or a percentage.")
    soak: int = number("For how many seconds its clusters must run before the next wave starts.")


@dataclass(frozen=True)
class Settings:
    """Each is a variable with the prefix `bringup_`."""

    hosts: Sequence[str] = texts("A pattern of hosts, or a list of them. Left out, it is the group C(clusters).")
    serial: Any = raw("The size of each batch, as for Ansible's C(serial).")
    max_failures: Any = raw("How many clusters may fail before later batches are left alone: a number or a percentage.")
    waves: Sequence[WaveSettings] = entries(
        "The order in which cluster_up goes through the clusters.", suboptions=WaveSettings
    )
    in_process: bool = flag("Whether a module on a local connection runs in Ansible's own process.", nullable=True)
    report_path: str = text("Where to write the report on each cluster: a path that ends in .html, .md or .json.")
    fleet_report_path: str = text("Where to write the report on all clusters.")
    fail_on: Sequence[str] = texts("What fails cluster_status and cluster_plan.")
    lock_path: str = text("The lock file, which cluster_lock writes and the other playbooks keep to.")
    render_path: str = text("The folder into which cluster_check writes each host's variables and manifests.")
    export_path: str = text("The file that cluster_export writes.", default="cluster-export.yml")
    export_skip: Sequence[str] = texts("The lists that cluster_export leaves out.")


@dataclass(frozen=True)
class OlmSettings:
    """The keys of `bringup_olm`, besides those of any entry."""

    api: str = text("Which OLM to install.", default="v0", choices=["v0", "v1"])
    version: str = text("The release to download, such as V(0.46.0). Put it in quotes.")
    src: Any = raw("In place of a version, a folder with the release's files, or a list of files or URLs.")
    catalog: bool = flag("Whether to add the release's own catalog.", default=True)
    needs: Sequence[str] = texts("The items that must be ready first.")
    wait: bool = flag("Whether to wait until OLM runs.", default=True)
    wait_timeout: int = number("The deadline, in seconds.", default=600)


@dataclass(frozen=True)
class EntrySettings:
    """The keys that an entry of any list may have, besides its module's options."""

    name: str = text("The entry's name, by which C(needs) and overrides refer to it.")
    needs: Sequence[str] = texts("The items that must be ready first.")
    when_changed: Sequence[str] = texts("Items that it needs. It runs only if one of them has changed something.")
    enabled: bool = flag("V(false) leaves the entry out, as if it were not written.", default=True)
    record: bool = flag("V(false) keeps the entry out of the platform's record, so it is never pruned.", default=True)
