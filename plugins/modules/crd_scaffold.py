#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: crd_scaffold
short_description: Generate a CRD file, and keep the edits that people made to it
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description:
  - Writes an C(apiextensions.k8s.io/v1) CRD, or merges into the file that holds it. It needs no cluster.
  - The source decides which fields exist and their types. Keywords that it does not set, printer columns, labels and
    comments survive.
options:
  group:
    description: The API group, such as V(app.example.com).
    type: str
    required: true
  kind:
    description: The kind, such as V(AppService).
    type: str
    required: true
  version:
    description: The version to write. A new one is added beside the others, and the storage version stays.
    type: str
    default: v1alpha1
  dest:
    description: A C(.yaml), C(.yml) or C(.json) file, or a folder. In a folder it is the file that holds this CRD
      already, else C(<first label of the group>_<version>_<kind>_crd.yaml).
    type: path
    required: true
  plural:
    description: The plural for a new CRD, where English rules get it wrong.
    type: str
  scope:
    description: The scope. Left out, it is the file's, and V(Namespaced) for a new one.
    type: str
    choices: [Namespaced, Cluster]
  schema_from:
    description:
      - A path where the module runs. C(file.py:Class) is a dataclass or pydantic model, and that file is imported. A
        YAML or JSON file is a JSON Schema, a role's C(argument_specs.yml) or a sample resource. A folder is a role or
        a Go API package.
      - A source with a C(spec) field describes the whole resource, and any other describes the spec.
    type: path
attributes:
  check_mode:
    description: Predicts the changes, and makes none.
    support: full
  diff_mode:
    description: Shows what changes.
    support: full
requirements:
  - Python 3.9 or later
  - PyYAML
  - ruamel.yaml, to change a CRD that has comments between its fields
  - controller-gen and Go, for a Go package
"""

EXAMPLES = r"""
- name: Start a CRD
  bringup.operators.crd_scaffold:
    group: app.example.com
    kind: AppService
    dest: generated/

- name: Regenerate its schema from a dataclass
  bringup.operators.crd_scaffold:
    group: app.example.com
    kind: AppService
    dest: generated/
    schema_from: models.py:AppServiceSpec
"""

RETURN = r"""
path:
  description: The file.
  returned: success
  type: str
name:
  description: The CRD's name.
  returned: success
  type: str
versions:
  description: Its versions.
  returned: success
  type: list
  elements: str
storage_version:
  description: The one that is stored.
  returned: success
  type: str
dropped:
  description: What the file held that had to go, and why.
  returned: success
  type: list
  elements: str
reason:
  description: A stable code for the cause. The troubleshooting page lists them all.
  returned: failure
  type: str
"""

# Mitogen runs this file as a Python module only if it has the words "from ansible.module_utils." in it.
from ..module_utils._ansible.scaffold import run_scaffold


def main() -> None:
    run_scaffold()


if __name__ == "__main__":
    main()
