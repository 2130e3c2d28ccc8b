"""crd_scaffold's options and result."""

from __future__ import annotations

from dataclasses import dataclass

from .._base.options import text
from .._core.results import Result, returned, returned_list


@dataclass(frozen=True)
class ScaffoldOptions:
    group: str = text("The API group, such as V(app.example.com).", required=True)
    kind: str = text("The kind, such as V(AppService).", required=True)
    version: str = text(
        "The version to write. A new one is added beside the others, and the storage version stays.", default="v1alpha1"
    )
    dest: str = text(
        "A C(.yaml), C(.yml) or C(.json) file, or a folder. In a folder it is the file that holds this CRD "
        "already, else C(<first label of the group>_<version>_<kind>_crd.yaml).",
        type="path",
        required=True,
    )
    plural: str = text("The plural for a new CRD, where English rules get it wrong.")
    scope: str = text(
        "The scope. Left out, it is the file's, and V(Namespaced) for a new one.", choices=["Namespaced", "Cluster"]
    )
    schema_from: str = text(
        [
            "A path where the module runs. C(file.py:Class) is a dataclass or pydantic model, and that file is "
            "imported. A YAML or JSON file is a JSON Schema, a role's C(argument_specs.yml) or a sample resource. A"
            " folder is a role or a Go API package.",
            "A source with a C(spec) field describes the whole resource, and any other describes the spec.",
        ],
        type="path",
    )


class ScaffoldResult(Result):
    path: str | None = returned("The file.", "str")
    name: str | None = returned("The CRD's name.", "str")
    versions: list[str] = returned_list("Its versions.", "str")
    storage_version: str | None = returned("The one that is stored.", "str")
    dropped: list[str] = returned_list("What the file held that had to go, and why.", "str")

    reason: str | None = returned(
        "A stable code for the cause. The troubleshooting page lists them all.", "str", when="failure"
    )
