"""What a stack with `state: planned` says about one item, beyond the changes of its dry run."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._base.changes import Change
from .._base.findings import Code, Finding, Severity, sentences
from .._base.objects import Object, Ref


@dataclass
class Preview:
    """A row's `plan`."""

    action: str = ""  # Unless the item's kind sets it, the stack works out this and the hops.
    hops: list[str] = field(default_factory=list)
    hops_certain: bool = True
    operators: list[Object] = field(default_factory=list)  # The bundles that the item's operators end with.
    next_openshift: list[Object] = field(default_factory=list)  # How each of them gets across that upgrade.
    findings: list[Finding] = field(default_factory=list)
    by_controllers: list[Change] = field(default_factory=list)  # What others will change as a result.
    # The code and the package of each thing that a dry run cannot check, and that this preview has looked into.
    answers: set[tuple[Code, str]] = field(default_factory=set)

    def add(self, severity: Severity, code: Code, text: str, *, ref: Ref | None = None, hop: str = "") -> None:
        self.findings.append(Finding(code, severity, text, ref, hop))

    def not_checked(self, code: Code, text: str) -> None:
        self.add(Severity.NOT_CHECKED, code, text)

    def having(self, severity: Severity, code: Code | None = None) -> list[Finding]:
        return [each for each in self.findings if each.severity is severity and code in (None, each.code)]

    @property
    def bears_on_next_openshift(self) -> bool:
        """Whether it blocks that upgrade, or may do so."""
        return any(self.having(each, Code.NEXT_OPENSHIFT) for each in (Severity.LATER_BLOCKER, Severity.NOT_CHECKED))

    def as_result(self) -> Object:
        return {
            "action": self.action or "none",
            "hops": list(dict.fromkeys(self.hops)),
            "hops_certain": self.hops_certain,
            "operators": self.operators,
            "next_openshift": self.next_openshift,
            "crd_changes": sentences(self.having(Severity.CHANGE, Code.CRDS)),
            "new_permissions": sentences(self.having(Severity.CHANGE, Code.PERMISSIONS)),
            "blockers": sentences([*self.having(Severity.BLOCKER), *self.having(Severity.LATER_BLOCKER)]),
            "not_checked": sentences(self.having(Severity.NOT_CHECKED)),
            "notices": sentences(self.having(Severity.NOTICE)),
        }
