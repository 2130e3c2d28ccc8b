---
managed_namespace: managed-operator
managed_image: registry.example.com:5000/managed/operator:v1
managed_version: "" # Replaces the image's tag.
managed_state: present
managed_crd_src: []
managed_local_development: false

managed_pull_secret: {auths: {}}
managed_logging: {certificate: replace-me, key: replace-me}

managed_uses_workload_identity: false
managed_identities: {} # By name, each with a client_id. The operator's is called "operator".
managed_tenant_id: ""
managed_subscription_id: ""
managed_token_file: /var/run/secrets/openshift/serviceaccount/token
managed_upgradeable_to: "" # The OpenShift version that the identities are ready for.

managed_resource_id: /clusters/example
managed_location: westeurope
managed_infra_id: example-x7k2p
managed_domain: example # Without a dot, it gets the suffix.
managed_domain_suffix: clusters.example.com
managed_api_address: 10.0.0.4
managed_ingress_profiles: [{name: default, ip: 10.0.0.5}]
managed_master_subnet: /networks/example/subnets/master
managed_service_subnets: [/networks/provider/subnets/service]
managed_gateway:
  enabled: false
  address: ""
  subnet: /networks/provider/subnets/gateway
  domains: [login.example.com]
  registry_storage: registry.blob.example.com
managed_flags: {aro.forcereconciliation: "false"}
