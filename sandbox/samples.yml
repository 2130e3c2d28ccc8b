---
# The sample operators of the demo. samples.py lists the keys.
- package: greeter
  kind: Greeting
  install_modes: [OwnNamespace, SingleNamespace]
  suggested_namespace: greetings
  default_channel: stable
  versions:
    - {version: 1.0.0, channels: [stable, fast]}
    - {version: 1.1.0, channels: [stable, fast]}
    - {version: 1.2.0, channels: [stable, fast]}
    - {version: 2.0.0, channels: [fast]}

- package: ledger
  kind: Ledger
  install_modes: [OwnNamespace, SingleNamespace, MultiNamespace, AllNamespaces]
  versions:
    - {version: 0.4.0}
    - {version: 0.5.0}

- package: storefront
  kind: Shop
  install_modes: [AllNamespaces]
  requires: {ledger: ">=0.4.0"}
  versions:
    - {version: 3.0.0}
