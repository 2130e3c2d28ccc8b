---
DOCUMENTATION:
  name: report_changes
  short_description: A task's changes as lines of text
  version_added: 1.1.0
  author: The bringup.operators contributors (!UNKNOWN)
  description: Gives a line for each object that a task created, updated or deleted, whether the task failed or not.
  options:
    _input:
      description: The result of a module of this collection that has C(changes).
      type: dict
      required: true

EXAMPLES: |
  lines: "{{ stack_result | bringup.operators.report_changes }}"

RETURN:
  _value:
    description: Lines such as C(created Deployment certs/webhook).
    type: list
