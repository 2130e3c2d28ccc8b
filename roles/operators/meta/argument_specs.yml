---
argument_specs:
  main:
    short_description: Install OLM operators in parallel
    description: Checks all operators first, then installs them in parallel. The result is in C(operators_result).
    options:
      operators_list:
        description:
          - Each entry holds the options of M(bringup.operators.olm_operator), or is a package's name.
            Defaults to C(bringup_operators).
          - An entry may also have C(needs) with the names of the entries to install before it.
        type: list
        elements: raw
      operators_catalogs:
        description: Each entry holds the options of M(bringup.operators.olm_catalog). Defaults to C(bringup_catalogs).
        type: list
        elements: dict
      operators_state:
        description: V(absent) removes the operators and the catalogs.
        type: str
        default: present
        choices: [present, absent]
