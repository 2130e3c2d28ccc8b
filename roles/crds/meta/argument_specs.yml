---
argument_specs:
  main:
    short_description: Install or upgrade sets of CRDs
    description: Checks all sets first, then installs them in parallel. The result is in C(crds_result).
    options:
      crds_sets:
        description:
          - Each entry holds the options of M(bringup.operators.crd_install), or is a path. Defaults to C(bringup_crds).
          - An entry may also have a C(name), and C(needs) with the names of the entries to install before it.
        type: list
        elements: raw
      crds_state:
        description: V(absent) removes the CRDs.
        type: str
        default: present
        choices: [present, absent]
