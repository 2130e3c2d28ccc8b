---
DOCUMENTATION:
  name: stack_items
  short_description: One graph from lists of options
  version_added: 1.0.0
  author: The bringup.operators contributors (!UNKNOWN)
  description: Makes the items of M(bringup.operators.operator_stack) as the playbooks do.
  options:
    _input:
      description: >-
        Any of the lists C(catalogs), C(crds), C(operators), C(charts) and C(items), the mapping C(olm), and the
        mapping C(operator_defaults) with options for each entry of C(operators) that does not set them.
      type: dict
      required: true
    skip_olm:
      description: Leave out the item that C(olm) would give, and take C(needs) of it as met.
      type: bool
      default: false
      version_added: 1.1.0

EXAMPLES: |
  result: "{{ {'crds': ['crds/'], 'operators': ['ledger']} | bringup.operators.stack_items }}"

RETURN:
  _value:
    description: The items.
    type: list
