"""Runs crd_scaffold as an Ansible task."""

from __future__ import annotations

import functools
import os
import tempfile

from .._base.errors import BringupError, Reason
from .._base.objects import Object, name_of
from .._core.rules.crds import storage_version, versions_of
from .._manifests.editor import as_text
from .._scaffold.file_checks import check_files
from .._scaffold.rules.definition import Wanted
from .._scaffold.scaffold import ScaffoldResult, scaffold
from .module import Module, finish
from .options import CRD_SCAFFOLD


def run_scaffold() -> None:
    module = Module(CRD_SCAFFOLD)
    params = module.params
    result: Object = {"changed": False}

    def work() -> None:
        wanted = Wanted(
            params["group"], params["kind"], params["version"], params["plural"] or "", params["scope"] or ""
        )
        check_files(wanted, params["dest"], params["schema_from"] or "")
        scaffolded = scaffold(
            wanted, params["dest"], params["schema_from"] or "", functools.partial(_controller_gen, module)
        )
        if scaffolded.after != scaffolded.before and not module.check_mode:
            _write(module, scaffolded)
        for warning in (*scaffolded.warnings, *scaffolded.dropped):
            module.warn(f"{scaffolded.path}: {warning}")
        result.update(
            changed=scaffolded.after != scaffolded.before,
            path=scaffolded.path,
            name=name_of(scaffolded.crd),
            dropped=list(scaffolded.dropped),
        )
        result.update(versions=list(versions_of(scaffolded.crd)), storage_version=storage_version(scaffolded.crd))
        if module._diff and result["changed"]:
            result["diff"] = {
                "before_header": scaffolded.path,
                "after_header": scaffolded.path,
                "before": as_text(scaffolded.before),
                "after": as_text(scaffolded.after),
            }

    finish(module, work, lambda: result)


def _write(module: Module, scaffolded: ScaffoldResult) -> None:
    path = os.path.realpath(scaffolded.path)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), prefix=".crd-", delete=False) as file:
            module.add_cleanup_file(file.name)
            file.write(scaffolded.after)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise BringupError(Reason.WRITE_FAILED, f"Cannot write {scaffolded.path}: {error.strerror}.") from None
    module.atomic_move(file.name, path)


def _controller_gen(module: Module, folder: str) -> bytes:
    program = module.get_bin_path("controller-gen", opt_dirs=[os.path.expanduser("~/go/bin")])
    if not program:
        raise BringupError(
            Reason.MISSING_LIBRARY,
            f"{folder} is a Go package, and controller-gen is not on PATH. Install it with "
            "`go install sigs.k8s.io/controller-tools/cmd/controller-gen@latest`.",
        )
    status, output, errors = module.run_command(
        [program, "crd", "paths=./...", "output:crd:stdout"], cwd=folder, encoding=None
    )
    if status:
        raise BringupError(
            Reason.INVALID_SCHEMA,
            f"controller-gen failed on {folder}: {errors.decode(errors='replace').strip()[:2000]}",
        )
    return bytes(output)
