---
argument_specs:
  main:
    short_description: Run a dependency graph and report on it
    description:
      - Runs M(bringup.operators.operator_stack) and prints a table, whether it fails or not. The result is in C(stack_result).
      - It publishes C(bringup_report) and C(bringup_critical_path) with M(ansible.builtin.set_stats).
        Each is a mapping by host name.
    options:
      stack_items:
        description: The items of the graph. Defaults to C(bringup_items).
        type: list
        elements: dict
      stack_state:
        description: V(inspected) only reports, and V(absent) removes the items in reverse order.
        type: str
        default: present
        choices: [present, inspected, absent]
      stack_parallelism:
        description: How many items run at once. Defaults to C(bringup_parallelism), and else to 10.
        type: int
      stack_report_path:
        description:
          - Where on the controller to write the report. Defaults to C(bringup_report_path).
          - It is JSON if the path ends in C(.json), Markdown if it ends in C(.md), and otherwise an HTML page.
          - With several hosts, each host gets a file of its own, with the host's name in the file name.
        type: str
