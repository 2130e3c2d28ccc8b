---
# Clusters must not overwrite each other's page.
__stack_shares_path: "{{ ansible_play_hosts_all | length > 1 and inventory_hostname not in stack_report_path }}"
__stack_page: "{{ stack_report_path | splitext | join('-' ~ inventory_hostname if __stack_shares_path | bool else '') | expanduser | realpath }}"
