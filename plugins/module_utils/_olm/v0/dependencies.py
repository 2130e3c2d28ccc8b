"""Which operators depend on an operator, and which CRDs it has brought."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..._base.objects import Object, annotations_of, labels_of, merged, name_of, namespace_of
from ..catalogs.csv import crds_of, package_of, requires

OPERATOR_LABEL = "operators.coreos.com/"
INSTALLED_ALONGSIDE = "operatorframework.io/installed-alongside-"


def dependants(own: Sequence[Object], neighbours: Iterable[Object]) -> list[Object]:
    """The CSVs in the namespace for whose sake OLM would install this operator again."""
    packages = set(map(package_of, own))
    return [csv for csv in neighbours if package_of(csv) not in packages and any(requires(csv, each) for each in own)]


def namespaces_installed_from(crd: Object, package: str) -> set[str]:
    """Where `package` brought this CRD from. OLM's marks outlast the CSV, so a later purge still finds the CRD.

    OLM labels a CRD for the operators that merely require it, too. One with two labels is therefore nobody's for sure.
    """
    labels = {key for key in labels_of(crd) if key.startswith(OPERATOR_LABEL)}
    alongside = {namespace for namespace, _csv in installed_alongside(crd)}
    own = {_label(package, namespace): namespace for namespace in alongside}
    return {own[label] for label in labels} if labels <= set(own) else set()


def installed_alongside(crd: Object) -> list[tuple[str, str]]:
    """The namespace and name of each CSV with which OLM installed it."""
    noted = (value.partition("/") for key, value in annotations_of(crd).items() if key.startswith(INSTALLED_ALONGSIDE))
    return [(namespace, name) for namespace, _slash, name in noted]


def with_label_back(crd: Object, package: str, namespace: str) -> Object:
    """An InstallPlan that runs once more writes the CRD without its labels. OLM restores them only for a live CSV."""
    if any(key.startswith(OPERATOR_LABEL) for key in labels_of(crd)) or not installed_alongside(crd):
        return crd
    return dict(merged(crd, {"metadata": {"labels": {_label(package, namespace): ""}}}))


def _label(package: str, namespace: str) -> str:
    return OPERATOR_LABEL + f"{package}.{namespace}"[:63].rstrip("._-")


def users_of(crd: str, csvs: Iterable[Object], role: str) -> list[str]:
    return [f"{namespace_of(csv)}/{name_of(csv)}" for csv in csvs if crd in crds_of(csv, role)]
