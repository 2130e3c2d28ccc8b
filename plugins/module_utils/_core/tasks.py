"""What a feature implements. Each module is a Task, and one that can also be an item of a stack is an ItemKind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple

from .._base.changes import Change
from .._base.errors import BringupError, as_error, combined
from .._base.lock import Lock, Proposal, Relocking
from .._base.objects import Object, Ref, without
from .._base.options import from_params
from .._base.shared import Shared
from .._base.snapshot import Query
from .applying.confirm import confirm
from .available import NewerVersions
from .context import Context
from .operators import CheckedOperators, RunningOperator
from .options import Inputs, ItemOptions, OptionsT
from .outcome import Outcome
from .preview import Preview
from .recording import ItemOptionsT, Recording
from .registry_options import RegistryOptions
from .results import Result


class Task(ABC, Generic[OptionsT]):
    name: str
    options_class: type[OptionsT]
    result_class: type[Result]

    def parse(self, params: Object, inputs: Inputs) -> OptionsT:
        return from_params(self.options_class, params).loaded(inputs)

    @abstractmethod
    def execute(self, options: OptionsT, ctx: Context) -> None:
        """Do the module's work, and fill in its result."""


class Declared(NamedTuple):
    ref: Ref  # In the item's namespace unless it names one, even if its kind turns out to be cluster-scoped.
    obj: Object | None = None  # None where the item needs the object, but does not say what is in it.
    is_bundled: bool = False  # It only comes along, as the `crds/` of a chart do, and yields to a declaration.
    is_exclusive: bool = False  # Helm will install it, and would refuse if another release had done so.
    is_home: bool = False  # A release's own namespace, which it needs whether or not its chart has it.

    @classmethod
    def of(cls, obj: Object, namespace: str) -> Declared:
        ref = Ref.of(obj)
        return cls(ref._replace(namespace=ref.namespace or namespace), without(obj, "metadata", "namespace"))


class Installed(NamedTuple):
    """What the cluster has of an item at one moment. None stands for what is unknown, or does not apply."""

    version: str | None = None
    exists: bool | None = None
    healthy: bool | None = None
    pending_upgrade: Object | None = None
    operators: Sequence[RunningOperator] = ()  # Those among its objects.

    def with_operators(self, operators: Sequence[RunningOperator]) -> Installed:
        """An item that has no version of its own, and one operator, has that operator's."""
        is_one_operator = len(operators) == 1 and self.version is None and self.exists is None
        return self._replace(
            version=operators[0].version if is_one_operator else self.version,
            healthy=self.healthy if all(each.healthy for each in operators) else False,
            pending_upgrade=next(filter(None, (each.pending_upgrade for each in operators)), self.pending_upgrade),
            operators=operators,
        )


class Unmanaged(NamedTuple):
    """Something that runs on the cluster, and that no item declares."""

    name: str
    namespace: str
    installed: Installed
    note: str
    preview: Preview
    newer: NewerVersions | None = None  # Only with `lists_versions`.


class OfflineObjects(NamedTuple):
    """What an item would apply, as far as that can be told without a cluster."""

    objects: Sequence[Object] = ()
    not_checked: Sequence[str] = ()


class PlanOptions(NamedTuple):
    """What a stack's options say about the future."""

    is_planned: bool = False
    catalog_src: Sequence[str] = ()
    next_openshift: str = ""
    next_catalog_src: Sequence[str] = ()
    registry: RegistryOptions = RegistryOptions()
    lists_versions: bool = False  # Whether the rows say which newer versions there are.


@dataclass(frozen=True)
class Plan:
    """What a check returns. The check's findings are in the context's outcome, since one that fails has them too."""

    run: Callable[[Context], None]  # In check mode, the same call is the prediction.
    installed: Installed | None = None  # If the check has read that. It spares an unchanged run `observe`.
    wanted: str | None = None  # The exact version, if the check has found it out.
    # Whether the item with these options has to end first.
    must_follow: Callable[[ItemOptions], bool] = lambda other: False
    # The part of a change that the item declares. None if it is only a record, or a step on the way.
    as_drift: Callable[[Change], Change | None] = lambda change: change
    operators: CheckedOperators[Context] | None = None  # Those among its objects.
    can_go_stale: bool = True  # Whether a stack checks again if other items have written while this one waited.


class ItemKind(Task[ItemOptionsT]):
    """A kind must have `check`. The methods without a context need no cluster."""

    # Whether Helm or OLM holds its objects, and has to let go of one before another item takes it.
    hands_over = False
    # Whether it hands the Subscriptions and ClusterExtensions among its objects to `ctx.hooks.operators`.
    can_have_operators = False
    recording: Recording[ItemOptionsT] = Recording()

    @abstractmethod
    def check(self, options: ItemOptionsT, ctx: Context) -> Plan:
        """Only read, and raise all problems together."""

    def execute(self, options: ItemOptionsT, ctx: Context) -> None:
        self.check(options, ctx).run(ctx)
        confirm(ctx)

    def declared(self, options: ItemOptionsT) -> Iterable[Declared]:
        """The objects that the options themselves name."""
        return ()

    def first_queries(self, items: Sequence[ItemOptionsT], *, is_report: bool) -> Iterable[Query]:
        """The lists that these items are likely to need. A stack sends those of all kinds as its first requests."""
        return ()

    def offline_objects(self, options: ItemOptionsT, ctx: Context, shared: Shared) -> OfflineObjects:
        """For an item that is to be present. `ctx` can run programs, but has no cluster behind it."""
        return OfflineObjects()

    def declared_version(self, options: ItemOptionsT) -> str | None:
        return None

    def locked(self, options: ItemOptionsT, lock: Lock) -> ItemOptionsT:
        """Pinned to what the lock file has for it. Raises LockMismatch if that has nothing."""
        return options

    def locked_dependencies(self, options: ItemOptionsT, declared: Sequence[ItemOptions]) -> Mapping[str, ItemOptionsT]:
        """For what `locked` has returned, the items by name that pin its dependencies, unless `declared` do so."""
        return {}

    def will_have(self, options: ItemOptionsT, ctx: Context) -> Iterable[Declared]:
        """What no other item may delete, or declare differently. Raises NotYetError if that depends on their runs."""
        return () if options.state == "absent" else self.declared(options)

    def has(self, options: ItemOptionsT, ctx: Context) -> Iterable[Ref]:
        """What earlier runs have installed for it."""
        return ()

    def acts_on(self, options: ItemOptionsT, ctx: Context) -> Iterable[Ref]:
        """Objects of others whose health is the item's own, such as the Deployments that it restarts."""
        return ()

    def observe(self, options: ItemOptionsT, ctx: Context) -> Installed:
        """What runs now. A stack asks before the item's first write, and again if the item may have changed it."""
        return Installed()

    def params_for_removal(self, params: Object) -> Object | None:
        """The item's parameters in a stack with `state: absent`. None if it has nothing to remove."""
        return {**params, "state": "absent"}

    def group(self, items: Sequence[Item[ItemOptionsT]]) -> ItemGroup[ItemOptionsT]:
        return ItemGroup(self, items)


@dataclass(eq=False)
class Item(Generic[ItemOptionsT]):
    """One item of a stack, as its kind sees it."""

    name: str
    options: ItemOptionsT
    stack: Context
    outcome: Outcome
    plan: Plan | None = None
    before: Installed = Installed()  # What ran before its first write. All of it is unknown until a stack has looked.
    error: BringupError | None = None
    is_stopped: bool = False  # An item with an error goes on if that is only a refusal that a report looks past.
    refusals: list[BringupError] | None = None  # See `Context.refusals`.
    after_changes: bool = False  # An item that it needs has changed something.
    is_due: bool = False  # Its needs are ready, and a check together with other items has ended.
    is_passed_over: bool = False  # It does not run: `when_changed` did not make it due, or it is not pruned.

    def context(self) -> Context:
        """With a deadline that starts now."""
        ctx = self.stack.child(self.name, self.options.timeout, self.outcome, after_changes=self.after_changes)
        return replace(ctx, refusals=self.refusals)

    def fail(self, error: BringupError) -> None:
        self.error, self.is_stopped = self.error or error, True

    @contextmanager
    def catching_errors(self) -> Iterator[None]:
        """Whatever goes wrong is this item's failure alone. Its `error` is what a real run would have stopped at."""
        errors = []
        try:
            yield
        except Exception as error:
            errors, self.is_stopped = [as_error(error)], True
        self.error = self.error or combined([*sorted(self.refusals or (), key=str), *errors])


@dataclass(eq=False)
class ItemGroup(Generic[ItemOptionsT]):
    """A stack's items of one kind. A kind whose items bear on each other returns a subclass from `group`."""

    kind: ItemKind[ItemOptionsT]
    items: Sequence[Item[ItemOptionsT]]

    # Whether items that are due at the same time go through `check` together, before any of them starts.
    checks_together = False
    # Whether the cluster tells where newer versions come from, so that they can be listed for what no item declares.
    has_catalogs = False

    def needs(self, item: Item[ItemOptionsT], other: ItemOptions) -> bool:
        """Whether the item needs the other one, even if it does not say so."""
        return False

    def conflict(self, item: Item[ItemOptionsT], other: Item[ItemOptionsT], *, has_needs: bool) -> BringupError | None:
        """Why the two cannot be in one stack. With `has_needs`, they are not checked together."""
        return None

    def in_catalog(self, item: Item[ItemOptionsT], ctx: Context) -> Iterable[Ref]:
        """What else it will have. That takes long to read, so it is asked only if another item gives something up."""
        return ()

    def prepare(self, options: PlanOptions, ctx: Context) -> None:
        """Before any check, read what all the items need."""

    def check(self, items: Sequence[Item[ItemOptionsT]], ctx: Context, workers: int) -> None:
        """Give each of these items its `plan`, or its `error`."""

        def check_one(item: Item[ItemOptionsT]) -> None:
            with item.catching_errors():
                item.plan = self.kind.check(item.options, item.context())

        ctx.each(check_one, items, workers)

    def preview(self, item: Item[ItemOptionsT], ctx: Context) -> None:
        """Add to the outcome's `preview` what a dry run does not show. The item may have failed, or not have run."""

    def newer_versions(self, item: Item[ItemOptionsT], ctx: Context) -> NewerVersions:
        """What the item's catalog or repository offers. The item has not been checked."""
        return NewerVersions()

    def propose_lock(self, item: Item[ItemOptionsT], relocking: Relocking, ctx: Context) -> Sequence[Proposal]:
        """What the lock file should have for the item."""
        return ()

    def unmanaged(self, ctx: Context) -> Iterable[Unmanaged]:
        """What the cluster has of this kind besides the items."""
        return ()
