---
DOCUMENTATION:
  name: olm_release
  short_description: Options that install OLM
  version_added: 1.0.0
  author: The bringup.operators contributors (!UNKNOWN)
  description: Makes the options of M(bringup.operators.operator_deploy) for a release of OLM.
  options:
    _input:
      description: C(version) or C(src), and optionally C(api), C(catalog), C(wait) and C(wait_timeout).
      type: dict
      required: true

EXAMPLES: |
  result: "{{ {'version': '0.46.0'} | bringup.operators.olm_release }}"

RETURN:
  _value:
    description: The module's options.
    type: dict
