"""OLM's objects in one namespace, and how they belong together."""

from __future__ import annotations

from functools import cached_property

from ..._base.kinds import CATALOG, CSV, INSTALL_PLAN, SUBSCRIPTION
from ..._base.objects import Object, Ref, dig, name_of
from ..._base.snapshot import ClusterSnapshot
from ..catalogs.csv import NOT_COPIED, newest, package_of
from ..provenance import is_generated
from . import subscription_fields


def package_in(subscription: Object) -> str:
    return str(subscription_fields.read(subscription)["name"])


def catalog_of(subscription: Object) -> Ref:
    fields = subscription_fields.read(subscription)
    return CATALOG.ref(fields["source"], fields["source_namespace"])


def is_manual(subscription: Object) -> bool:
    return subscription_fields.approval_of(subscription) == "Manual"


def current_csv(subscription: Object) -> str:
    return str(dig(subscription, "status", "currentCSV", default=""))


def csvs_named(subscription: Object) -> set[str]:
    """The CSVs that a Subscription's status names as current or as installed."""
    return {current_csv(subscription), dig(subscription, "status", "installedCSV", default="")} - {""}


def is_approved(install_plan: Object) -> bool:
    return bool(dig(install_plan, "spec", "approved"))


def phase_of(obj: Object) -> str:
    return str(dig(obj, "status", "phase", default=""))


def csvs_listed(install_plan: Object) -> list[str]:
    return list(dig(install_plan, "spec", "clusterServiceVersionNames", default=[]))


def csvs_in(install_plan: Object) -> list[str]:
    """The CSVs that it installs. If a run was killed while it took some out, the spec still lists those too."""
    resolved = {step.get("resolving") for step in dig(install_plan, "status", "plan", default=[])}
    resolved |= {lookup.get("identifier") for lookup in dig(install_plan, "status", "bundleLookups", default=[])}
    listed = csvs_listed(install_plan)
    return [name for name in listed if name in resolved] or listed


def _has_ended(install_plans: list[Object]) -> bool:
    """Whether none of the InstallPlans is running."""
    return all(
        phase_of(install_plan) in ("Complete", "Failed") for install_plan in install_plans if is_approved(install_plan)
    )


class NamespaceState:
    """The Subscriptions, CSVs and InstallPlans of one namespace, as a snapshot has them."""

    def __init__(self, snapshot: ClusterSnapshot, namespace: str) -> None:
        self.snapshot, self.namespace = snapshot, namespace

    @cached_property
    def subscriptions(self) -> dict[str, Object]:
        return {
            name_of(subscription): subscription for subscription in self.snapshot.find(SUBSCRIPTION, self.namespace)
        }

    @cached_property
    def csvs(self) -> dict[str, Object]:
        """The CSVs by name, without copies: a copy has the real CSV's name and phase, but is not installed here."""
        return {name_of(csv): csv for csv in self.snapshot.find(CSV, self.namespace, NOT_COPIED)}

    @cached_property
    def install_plans(self) -> list[Object]:
        """The InstallPlans, the newest first."""
        install_plans = self.snapshot.find(INSTALL_PLAN, self.namespace)
        return sorted(install_plans, key=lambda install_plan: -dig(install_plan, "spec", "generation", default=0))

    @property
    def is_manual(self) -> bool:
        """Whether upgrades here are for a person to allow. One Manual Subscription makes every InstallPlan Manual."""
        return any(map(is_manual, self.subscriptions.values()))

    @property
    def is_held(self) -> bool:
        """Whether InstallPlans here wait only for our check, and would otherwise run by themselves."""
        return not self.is_manual and any(map(subscription_fields.is_held, self.subscriptions.values()))

    def has_manual_neighbour(self, package: str) -> bool:
        return any(is_manual(each) for each in self.subscriptions.values() if package_in(each) != package)

    def subscription_to(self, package: str) -> Object | None:
        return next((s for s in self.subscriptions.values() if package_in(s) == package), None)

    def package_of(self, csv: str) -> str:
        if subscriber := next((s for s in self.subscriptions.values() if csv in csvs_named(s)), None):
            return package_in(subscriber)
        return package_of(self.csvs[csv]) if csv in self.csvs else ""

    def csvs_of(self, package: str) -> list[Object]:
        return [csv for name, csv in self.csvs.items() if self.package_of(name) == package]

    def installed(self, package: str) -> Object | None:
        return newest(self.csvs_of(package))

    def next_csv(self, subscription: Object) -> str:
        """The CSV that OLM has chosen next for a Subscription, while it does not exist yet."""
        return "" if current_csv(subscription) in self.csvs else current_csv(subscription)

    def install_plans_for(self, csv: str, *, approved: bool) -> list[Object]:
        """Those that hold this CSV. A Subscription's `installPlanRef` goes stale when a neighbour causes a new one."""
        install_plans = [install_plan for install_plan in self.install_plans if csv in csvs_in(install_plan)]
        if (
            approved
            and csv not in self.csvs
            and install_plans
            and not is_approved(install_plans[0])
            and _has_ended(install_plans)
        ):
            return []  # They installed it before a rollback, and say nothing about the InstallPlan that is pending now.
        return [install_plan for install_plan in install_plans if is_approved(install_plan) == approved]

    def is_orphan(self, csv: str) -> bool:
        """Whether no Subscription names this CSV, and it is neither being installed nor being replaced."""
        subscription = self.subscription_to(self.package_of(csv))
        return (
            csv in self.csvs
            and not (subscription and (csvs_named(subscription) or is_generated(subscription)))
            and all(dig(other, "spec", "replaces") != csv for other in self.csvs.values())
            and all(
                phase_of(install_plan) in ("Complete", "Failed")
                for install_plan in self.install_plans_for(csv, approved=True)
            )
        )

    def other_operators(self, *packages: str) -> set[str]:
        subscribed = {package_in(subscription) for subscription in self.subscriptions.values()}
        return (subscribed | {self.package_of(name) or name for name in self.csvs}) - set(packages)
