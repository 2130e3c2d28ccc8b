"""What helm_release returns."""

from __future__ import annotations

from .._core.results import returned
from .._crd.results import CrdChangeResult


class HelmResult(CrdChangeResult):
    namespace: str | None = returned("The release's namespace.", "str")
    version: str | None = returned("The chart's version.", "str", when="when the state is present")
    app_version: str | None = returned("The chart's C(appVersion).", "str", when="when the state is present")
    revision: int | None = returned(
        "The release's revision. In check mode, the one that it would have.", "int", when="when the state is present"
    )
