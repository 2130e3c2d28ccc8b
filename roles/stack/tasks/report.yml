---
- name: Show the report
  ansible.builtin.debug:
    msg: "{{ stack_result | bringup.operators.report_table }}"

# Ansible's recap counts no change for a task that failed.
- name: Show what the failed run changed
  when: stack_result is failed and stack_result is changed
  ansible.builtin.debug:
    msg: "{{ stack_result | bringup.operators.report_changes }}"
  changed_when: true

- name: Publish the report as an artifact
  ansible.builtin.set_stats:
    data:
      bringup_report: "{{ {inventory_hostname: stack_result.report} }}"
      bringup_critical_path: "{{ {inventory_hostname: stack_result.critical_path} }}"

# The page describes this run, so it is written in check mode too and is no change to the cluster.
- name: Write the report as a page
  when: stack_report_path | length > 0
  delegate_to: localhost
  become: false
  check_mode: false
  diff: false
  block:
    - name: Create the page's folder # noqa: risky-file-permissions (an existing folder keeps its mode)
      ansible.builtin.file:
        path: "{{ __stack_page | dirname }}"
        state: directory
      changed_when: false

    - name: Write the page
      ansible.builtin.copy:
        dest: "{{ __stack_page }}"
        content: "{{ stack_result | bringup.operators.report_page(inventory_hostname) }}"
        mode: "0644"
      changed_when: false
