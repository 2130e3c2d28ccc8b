---
DOCUMENTATION:
  name: report_page
  short_description: A stack's report as a web page
  version_added: 1.0.0
  author: The bringup.operators contributors (!UNKNOWN)
  description: One self-contained HTML page with the items, their graph and a timeline.
  options:
    _input:
      description: The result of M(bringup.operators.operator_stack).
      type: dict
      required: true
    title:
      description: The cluster's name.
      type: str
    check_mode:
      description: Whether the stack ran in check mode, for the page to say so.
      type: bool
      version_added: 1.1.0

EXAMPLES: |
  result: "{{ stack | bringup.operators.report_page('production') }}"

RETURN:
  _value:
    description: The page.
    type: str
