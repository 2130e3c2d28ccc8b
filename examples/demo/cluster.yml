---
# What `make demo` brings up. Paths are relative to where you run ansible-playbook.
bringup_crds:
  - src: examples/demo/crds

bringup_operators:
  - name: greeter
    version: "1.1.0" # A pin: 1.2.0 is in the channel, and stays pending.
    resources:
      - example: Greeting
        patch: {spec: {size: 3}}
  - name: storefront # It depends on the package ledger, which OLM brings along.

bringup_charts:
  - name: notifier # An operator that ships as a Helm chart.
    namespace: notifier
    chart: examples/demo/notifier
    values: {replicas: 2}

bringup_items:
  - name: watcher # An operator that ships as plain manifests.
    needs: [greeter]
    operator_deploy:
      name: watcher
      namespace: watcher-system
      src: examples/demo/watcher
      version: "1.4.0"
