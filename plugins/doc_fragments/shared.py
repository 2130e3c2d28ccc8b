# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  wait:
    description: Whether to wait until what the task manages is ready, or gone.
    type: bool
    default: true
  force_conflicts:
    description: Take over fields that another controller holds with a different value. Fields that kubectl or Helm
      hold are always taken over.
    type: bool
    default: false
"""

    SOURCES = r"""
options:
  src:
    description:
      - A file, folder, glob or https URL with manifests, or a list of them.
      - Files are found and decrypted on the controller, as M(ansible.builtin.copy) does. Files named C(*.j2) are
        templated, and no others.
    type: raw
  remote_src:
    description: Read O(src) where the module runs, and not on the controller.
    type: bool
    default: false
  definition:
    description: Manifests as a mapping, a list or YAML text.
    type: raw
"""

    CRD_SAFETY = r"""
options:
  allow_data_loss:
    description: Change a CRD even though live objects would lose a field or become invalid, or cannot be read for the
      check since their conversion webhook is down.
    type: bool
    default: false
  migrate_stored_versions:
    description: Rewrite all objects of a CRD in its storage version and trim C(status.storedVersions), so that an old
      version can be dropped.
    type: bool
    default: false
"""

    GRACE = r"""
options:
  failure_grace:
    description: For how many seconds a pod may fail to pull its image or to start before the task fails.
    type: int
    default: 120
"""

    READINESS = r"""
options:
  ready:
    description:
      - When the applied objects are ready. A rule is C({condition, status, reason}) or C({field, equals}), and a list
        means all of them. C(kind) and C(name) in a rule pick the objects that it is about.
      - An object with no rule is judged by its kind's built-in rule, else by a Ready condition if it has one, else by
        existing. Status of an older generation counts for nothing.
    type: raw
  failed_when:
    description: When an applied object has failed for good, which ends the task at once. Rules are as in O(ready),
      and all that are about an object must hold.
    type: raw
  patches:
    description: Changes to objects that others own, made in order. The task waits for each target to exist.
    type: list
    elements: dict
    suboptions:
      api_version:
        description: The API version. V(v1) if left out, unless the target picks among the task's own manifests.
        type: str
      kind:
        description: The kind.
        type: str
        required: true
      namespace:
        description: The namespace; the task's if left out. Ignored for a cluster-scoped kind.
        type: str
      name:
        description: The name.
        type: str
      selector:
        description: A label selector in place of a name, as text or as a mapping of labels.
        type: raw
      patch:
        description: A JSON merge patch.
        type: dict
      append:
        description: >-
          Values to add to lists that lack them, by field, as in C({spec.plugins: [odf-console]}).
        type: dict
  wait_for:
    description: Objects that others create, awaited last. No match yet, or a kind that is not served yet, means keep
      waiting.
    type: list
    elements: dict
    suboptions:
      api_version:
        description: The API version. V(v1) if left out, unless the target picks among the task's own manifests.
        type: str
      kind:
        description: The kind.
        type: str
        required: true
      namespace:
        description: The namespace; the task's if left out. Ignored for a cluster-scoped kind.
        type: str
      name:
        description: The name.
        type: str
      selector:
        description: A label selector in place of a name, as text or as a mapping of labels.
        type: raw
      ready:
        description: A rule or a list of rules, as in O(ready).
        type: raw
      failed_when:
        description: A rule or a list of rules, as in O(failed_when).
        type: raw
"""
