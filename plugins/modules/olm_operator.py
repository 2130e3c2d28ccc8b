#!/usr/bin/python
# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: olm_operator
short_description: Install, pin, upgrade or remove an OLM operator
version_added: 1.0.0
author:
  - The bringup.operators contributors (!UNKNOWN)
description:
  - Subscribes to a package, approves the plans that the task asks for and no others, and waits until the operator
    runs.
  - Only O(name) is required. What is left out is kept from the existing Subscription, or else worked out from the
    catalog.
options:
  name:
    description: The package.
    type: str
    required: true
  namespace:
    description: Where the operator runs; created if missing. Left out, it is where the package is subscribed already,
      else the bundle's suggested namespace, else C(openshift-operators) or C(operators) if the operator supports
      AllNamespaces, else the package's name. A suggested namespace is created with the labels and annotations that
      the bundle asks for.
    type: str
  channel:
    description: The channel; the package's default if left out. Quote one that looks like a number.
    type: raw
  source:
    description: The catalog. Left out, it is the one that offers the package, or C(redhat-operators) if that is among
      several.
    type: str
  source_namespace:
    description: The catalog's namespace.
    type: str
  subscription_name:
    description: The name for a new Subscription; the package's if left out. An existing one keeps its name.
    type: str
  version:
    description: Install exactly this version, or upgrade to it hop by hop, and hold it. Implies Manual approval. Put
      it in quotes.
    type: raw
  starting_csv:
    description: The same pin as O(version), by CSV name. With O(approval=Automatic) it is only the starting point.
    type: str
  approval:
    description: The Subscription's approval; V(Automatic) for a new one. With V(Manual) and no pin, only the first
      install is approved.
    type: str
    choices: [Automatic, Manual]
  state:
    description: V(latest) walks to the channel's head. V(absent) removes the Subscription, the CSV, and the
      OperatorGroup if this collection made it and nothing else uses it.
    type: str
    default: present
    choices: [present, latest, absent]
  allow_upgrades:
    description: Packages, or globs, that a shared plan may install or upgrade along with this one. Also covers the
      operators that this one subscribes itself.
    type: list
    elements: str
  allow_data_loss:
    description:
      - Change a CRD even though live objects would lose a field or become invalid, or cannot be read for the check.
      - It covers the CRDs in the InstallPlans that the task approves, in O(resources) and in O(patches). In a stack it
        does not cover the CRDs of another item's operator, even where the two share an InstallPlan.
      - With Automatic approval OLM upgrades without asking, so those upgrades are not checked.
    type: bool
    default: false
  config:
    description: The Subscription's C(config), awaited until the Deployment has rolled out with it. V({}) removes it.
      C(envFrom) is refused on OpenShift 4.15 and older, whose OLM ignores it.
    type: dict
  target_namespaces:
    description:
      - The namespaces that the operator watches; V([]) means all. Left out, an existing OperatorGroup that fits is
        used.
      - A new group targets O(namespace) alone if the task names one, and all namespaces if it does not, as far as the
        install modes allow.
    type: list
    elements: str
  operator_group:
    description: The name for a new OperatorGroup; the namespace's if left out.
    type: str
  operator_group_annotations:
    description: Annotations to add to the OperatorGroup.
    type: dict
  namespace_labels:
    description: Labels to add to the namespace.
    type: dict
  namespace_annotations:
    description: Annotations to add to the namespace.
    type: dict
  csv_namespace:
    description: Also wait for the CSV's copy in this namespace.
    type: str
  repair:
    description: Adopt an orphaned CSV, restore a deleted one, and retry a failed plan or bundle unpack.
    type: bool
    default: false
  resources:
    description: The operator's own resources, applied in order once it runs, each ready before the next. A kind that
      is not served yet is awaited. A change to a CRD is first checked against its live objects.
    type: list
    elements: dict
    suboptions:
      src:
        description: A file, folder, glob or https URL with manifests, or a list of them, found on the controller.
        type: raw
      remote_src:
        description: Read the files where the module runs.
        type: bool
        default: false
      definition:
        description: Manifests as a mapping, a list or YAML text.
        type: raw
      ready:
        description: A rule or a list of rules, as in O(ready).
        type: raw
      failed_when:
        description: A rule or a list of rules, as in O(failed_when).
        type: raw
      example:
        description: A kind, to apply the first resource of that kind in the CSV's C(alm-examples).
        type: str
      patch:
        description: A merge patch that is laid over the resource before it is applied.
        type: dict
  purge:
    description: With O(state=absent), first delete the operator's custom resources while it still runs, and
      afterwards its CRDs and a namespace that this collection created and that holds nothing else. What another
      operator needs stays.
    type: bool
    default: false
  wait_timeout:
    description: The task's one deadline, in seconds, for all its waits and retries.
    type: int
    default: 1200
extends_documentation_fragment:
  - bringup.operators.connection
  - bringup.operators.shared
  - bringup.operators.shared.grace
  - bringup.operators.shared.readiness
"""

EXAMPLES = r"""
- name: Install an operator
  bringup.operators.olm_operator:
    name: ledger

- name: Pin an operator, and give it its first resource
  bringup.operators.olm_operator:
    name: greeter
    namespace: greetings
    version: "1.1.0"
    resources:
      - example: Greeting
        patch: {spec: {size: 3}}

- name: Remove it with all its data
  bringup.operators.olm_operator:
    name: greeter
    state: absent
    purge: true
"""

RETURN = r"""
csv:
  description: The installed CSV. In check mode, the one that would be; null if there is none yet.
  returned: success
  type: str
version:
  description: That CSV's version.
  returned: success
  type: str
namespace:
  description: The operator's namespace.
  returned: success
  type: str
subscription:
  description: The Subscription's name.
  returned: unless the state is absent
  type: str
channel:
  description: The channel.
  returned: unless the state is absent
  type: str
source:
  description: The catalog.
  returned: unless the state is absent
  type: str
source_namespace:
  description: The catalog's namespace.
  returned: unless the state is absent
  type: str
approval:
  description: The Subscription's approval.
  returned: unless the state is absent
  type: str
approved:
  description: The CSVs in the plans that the task approved. In check mode, those of the pending plan that it would
    approve.
  returned: unless the state is absent
  type: list
  elements: str
pending_upgrade:
  description: The upgrade that waits for approval, with C(csv), C(version) and C(install_plan); null if there is
    none.
  returned: success
  type: dict
findings:
  description: Risky changes to existing CRDs, as M(bringup.operators.crd_install) returns them.
  returned: when an InstallPlan, a resource or a patch changes a CRD
  type: list
  elements: dict
leftovers:
  description: What was kept, each with C(api_version), C(kind), C(namespace), C(name) and C(why).
  returned: when something is removed
  type: list
  elements: dict
changes:
  description: What was done, each with C(action) (created, updated or deleted), C(api_version), C(kind), C(namespace)
    and C(name).
  returned: always
  type: list
  elements: dict
timeline:
  description: The progress lines, each with C(elapsed), C(msg) and, in a stack, C(item).
  returned: always
  type: list
  elements: dict
server:
  description: The API server's URL.
  returned: always
  type: str
elapsed:
  description: How many seconds the module ran.
  returned: always
  type: float
unverified:
  description: What could not be checked.
  returned: always
  type: list
  elements: str
reason:
  description: A stable code for the cause. The troubleshooting page lists them all.
  returned: failure
  type: str
problems:
  description: Every problem that was found, each with C(reason) and C(msg).
  returned: failure
  type: list
  elements: dict
"""

# Mitogen runs this file as a Python module only if it has the words "from ansible.module_utils." in it.
from ..module_utils._ansible import options
from ..module_utils._ansible.execute import in_two_phases, run_task
from ..module_utils._olm import operator
from ..module_utils._olm.options import olm_operator


def main() -> None:
    run_task(options.OLM_OPERATOR, olm_operator, in_two_phases(operator.check, operator.run))


if __name__ == "__main__":
    main()
