---
argument_specs:
  main:
    short_description: Install OLM operators side by side
    description: Checks all operators first, then installs them side by side. The result is in C(operators_result).
    options:
      operators_list:
        description:
          - Each entry holds the options of M(bringup.operators.olm_operator), or is a package's name.
            Defaults to C(bringup_operators).
          - An entry may also have C(needs) with the names of others.
        type: list
        elements: raw
      operators_catalogs:
        description: Each entry holds the options of M(bringup.operators.olm_catalog). Defaults to C(bringup_catalogs).
        type: list
        elements: dict
      operators_state:
        description: V(absent) removes them.
        type: str
        default: present
        choices: [present, absent]
