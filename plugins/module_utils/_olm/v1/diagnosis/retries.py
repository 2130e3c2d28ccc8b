"""Why OLM v1 keeps retrying a ClusterExtension. Only the words of its message tell the causes apart."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, condition
from ...._base.text import sentence
from ...._core.readiness.status import CONFIRM_SECONDS, Status, failed
from ...controllers import BLOCKED_SECONDS, MAY_HEAL_SECONDS
from ..installing.capabilities import USE_V0

LONGEST_QUOTE = 600


class Cause(NamedTuple):
    pattern: str
    reason: Reason
    advice: str
    grace_period: float = CONFIRM_SECONDS


# The first that matches counts.
CAUSES = (
    Cause(
        "is not being served",
        Reason.BLOCKED_BY_CATALOG,
        "Repair or delete that ClusterCatalog, or set `source` to another.",
        BLOCKED_SECONDS,
    ),
    Cause(
        "error walking catalogs|error getting package",
        Reason.CATALOG_UNAVAILABLE,
        "Check catalogd's pods.",
        MAY_HEAL_SECONDS,
    ),
    Cause("multiple catalogs with the same priority", Reason.AMBIGUOUS_PACKAGE, "Choose one with `source`."),
    Cause(
        "error upgrading from currently installed version",
        Reason.NO_UPGRADE_PATH,
        "No edge of the channel leads there. Check `version` and `channel`, and raise the pin one version at a time.",
    ),
    Cause(
        "no bundles found.* matching version",
        Reason.VERSION_NOT_FOUND,
        "Check `version`, `channel`, `name` and `source`.",
    ),
    Cause("no bundles found.* in channels", Reason.CHANNEL_NOT_FOUND, "Check `channel`, `name` and `source`."),
    Cause("no bundles found", Reason.PACKAGE_NOT_FOUND, "Correct `name` or `source`, or add the catalog that has it."),
    Cause("missing ServiceAccount", Reason.NOT_FOUND, "Create the namespace and the account that it names."),
    Cause(
        "is forbidden: [Uu]ser|cannot set an ownerRef|requires the following permissions",
        Reason.FORBIDDEN,
        "Grant that to the account, or install without `service_account` to have one made.",
        BLOCKED_SECONDS,
    ),
    Cause(
        "error creating image source|error parsing image reference|error copying image|error getting manifest",
        Reason.BUNDLE_UNPACK_FAILED,
        "Check the bundle's image, the cluster's pull secret and any mirror.",
        BLOCKED_SECONDS,
    ),
    Cause(
        "do not support targeting|does not support .*install mode|watchNamespace",
        Reason.UNSUPPORTED_INSTALL_MODE,
        f"This cluster's OLM v1 cannot install it so. {USE_V0}",
    ),
    Cause(
        "has a dependency declared|are not supported",
        Reason.UNSUPPORTED_ON_V1,
        f"This cluster's OLM v1 cannot install it. {USE_V0}",
    ),
    Cause(
        "validating upgrade for CRD",
        Reason.DATA_LOSS,
        "OLM refuses that whether or not objects use it. Check yours, and set `allow_data_loss: true` to go ahead.",
    ),
    Cause(
        "cannot be managed by operator-controller",
        Reason.ALREADY_INSTALLED,
        "Remove that object, or what installed it.",
        BLOCKED_SECONDS,
    ),
    Cause("no matches for kind", Reason.UNKNOWN_KIND, "Install the CRD of that kind first.", BLOCKED_SECONDS),
)
OTHER = Cause("", Reason.INSTALL_PLAN_FAILED, "The log of operator-controller has more.", MAY_HEAL_SECONDS)
# These keep OLM from finding an upgrade, and do no harm to the version that runs.
ABOUT_THE_CATALOG = (
    Reason.BLOCKED_BY_CATALOG,
    Reason.CATALOG_UNAVAILABLE,
    Reason.AMBIGUOUS_PACKAGE,
    Reason.NO_UPGRADE_PATH,
    Reason.VERSION_NOT_FOUND,
    Reason.CHANNEL_NOT_FOUND,
    Reason.PACKAGE_NOT_FOUND,
    Reason.BUNDLE_UNPACK_FAILED,
)


def diagnose(extension: Object, advice: str = "") -> Status:
    """For a ClusterExtension whose condition Progressing has not Succeeded. `advice` replaces the usual one."""
    ref, progress = Ref.of(extension), condition(extension, "Progressing")
    text = " ".join(progress.get("message", "").split())
    cause = next((cause for cause in CAUSES if re.search(cause.pattern, text)), OTHER)
    if condition(extension, "Installed").get("status") == "Unknown":
        text += f": {condition(extension, 'Installed').get('message', '')}"
    quoted = sentence(text) if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]} ... (see its status)."
    has_given_up = progress.get("status") == "False"
    return failed(
        ref,
        cause.reason,
        f"OLM cannot install {ref}: {quoted} {advice or cause.advice}",
        0 if has_given_up else cause.grace_period,
    )
