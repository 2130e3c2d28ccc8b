---
DOCUMENTATION:
  name: report_table
  short_description: A stack's report as a table
  version_added: 1.0.0
  author: The bringup.operators contributors (!UNKNOWN)
  description: A line for each item, the details of those that have any, and a summary.
  options:
    _input:
      description: The result of M(bringup.operators.operator_stack).
      type: dict
      required: true

EXAMPLES: |
  result: "{{ stack | bringup.operators.report_table }}"

RETURN:
  _value:
    description: The lines.
    type: list
