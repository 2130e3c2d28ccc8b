"""cluster_export: reads a cluster into a variables file, which the action plugin writes."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping, Sequence

from .._base.errors import BringupError, Reason
from .._core.context import Context
from .._core.tasks import Task
from .entries import ExportEntry, Found, LeftOut
from .options import ExportOptions, ExportResult
from .order import with_needs
from .unaccounted import unaccounted
from .variables_file import variables_file

Exporter = Callable[[Context], Sequence[Found]]
UNACCOUNTED = "no operator, release or deployment accounts for it"


def _skipped(name: str) -> list[Found]:
    return [LeftOut(f"any {name}", "the export was told to skip them")]


class ClusterExport(Task[ExportOptions]):
    name = "cluster_export"
    options_class = ExportOptions
    result_class = ExportResult

    def __init__(self, exporters: Mapping[str, Exporter]) -> None:
        self._exporters = exporters

    def execute(self, options: ExportOptions, ctx: Context) -> None:
        found = {
            name: self._read(name, ctx) if name not in options.skip else _skipped(name) for name in self._exporters
        }
        if "items" not in options.skip:
            found["items"] = [*found["items"], *(LeftOut(str(ref), UNACCOUNTED) for ref in unaccounted(ctx))]
        file = variables_file(with_needs(found), ctx.secrets)
        left_out = [each for results in found.values() for each in results if isinstance(each, LeftOut)]
        for each in left_out:
            if each.is_missed:
                ctx.outcome.warn(f"{each.what} is not exported, since {each.why}.")
        result = ctx.result(ExportResult)
        # As it is, the text would go through the redaction of messages, which may change more than secrets.
        result.content = base64.b64encode(file.text.encode()).decode()
        result.exported = {
            name: [each.options["name"] for each in results if isinstance(each, ExportEntry)]
            for name, results in found.items()
        }
        result.variables = [{"name": name, "meaning": meaning} for name, meaning in file.variables.items()]
        result.left_out = [{"what": each.what, "why": each.why} for each in left_out]

    def _read(self, name: str, ctx: Context) -> Sequence[Found]:
        ctx.say(f"Reading the cluster's {name}.")
        try:
            return self._exporters[name](ctx)
        except BringupError as error:
            if error.reason is not Reason.FORBIDDEN:
                raise
            advice = f"To export without the {name}, add them to `skip` (`bringup_export_skip` in the playbook)."
            raise BringupError(error.reason, f"{error.message} {advice}") from None
