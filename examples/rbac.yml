---
# The least that each module needs, as ClusterRoles to bind to its user. docs/permissions.md says what comes on top.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-olm-operator-info
rules:
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, clusterserviceversions, installplans, operatorgroups, catalogsources]
    verbs: [list]
  - {apiGroups: [packages.operators.coreos.com], resources: [packagemanifests], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-olm-operator
rules:
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, operatorgroups]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [operators.coreos.com], resources: [installplans], verbs: [get, list, watch, patch, delete]}
  # To take the neighbours' upgrades out of an InstallPlan and have them offered again, and for repairs and rollbacks.
  - {apiGroups: [operators.coreos.com], resources: [subscriptions/status, installplans/status], verbs: [patch]}
  - {apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [list, watch, delete]}
  - {apiGroups: [operators.coreos.com], resources: [catalogsources], verbs: [list, watch]}
  - {apiGroups: [packages.operators.coreos.com], resources: [packagemanifests], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, create, patch]}
  # To check the CRDs of an upgrade before approving it. The ConfigMaps are the bundles that OLM unpacks, so a Role in
  # the catalog's namespace is enough for those. Where a schema changes, the check also lists that CRD's objects.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  # To keep what the CSV owns when it is removed or replaced. Roles in the operator's namespace are enough for these.
  # Add `list` on the operator's own kinds, and `get`, `patch` and `delete` on those that it gives an owner.
  - {apiGroups: [""], resources: [secrets, persistentvolumeclaims], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  # To see whether OLM v1 has the operator.
  - {apiGroups: [olm.operatorframework.io], resources: [clusterextensions], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-olm-operator-v1
rules:
  # To install and upgrade with `service_account`. docs/permissions.md says what making that account, and removal, need.
  - {apiGroups: [olm.operatorframework.io], resources: [clusterextensions], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [olm.operatorframework.io], resources: [clustercatalogs], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:catalogd-service:443"], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
  # To check the CRDs of an upgrade, and to keep OLM from deleting one.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, patch]}
  # To keep the data that depends on what an upgrade may drop. Roles in the operator's namespace are enough for these.
  # Add `list` on the operator's own kinds, and `get`, `patch` and `delete` on those that it gives an owner.
  - {apiGroups: [""], resources: [configmaps, persistentvolumeclaims, secrets, services], verbs: [list]}
  # To see whether OLM v0 has the operator.
  - {apiGroups: [operators.coreos.com], resources: [subscriptions, clusterserviceversions], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-olm-catalog
rules:
  - {apiGroups: [operators.coreos.com], resources: [catalogsources], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [packages.operators.coreos.com], resources: [packagemanifests], verbs: [list]}
  # Changing a catalog that operators use also takes bringup-olm-operator, to check their upgrades.
  - {apiGroups: [operators.coreos.com], resources: [subscriptions], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [openshift-marketplace], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-crd-install
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions/status], verbs: [patch]}
  # For `state: absent` alone: to see whether an operator or a deployment's inventory still needs the CRD.
  - {apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-operator-deploy
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, create, patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-helm-release
rules:
  # Helm stores a release in Secrets, so bind this role with a RoleBinding in each release's namespace. Removing and
  # dropping objects also takes bringup-helm-release-cluster.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, patch, delete]}
  # Add the chart's other kinds to these.
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts, services]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-helm-release-cluster
rules:
  # To see whether another release or deployment still needs an object.
  - {apiGroups: [""], resources: [configmaps], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-operator-deploy-info
rules:
  - {apiGroups: [""], resources: [configmaps, pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [config.openshift.io], resources: [clusterversions], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-operator-condition-env
rules:
  # One can grant only what one has, hence `update`.
  - apiGroups: [operators.coreos.com]
    resources: [operatorconditions]
    verbs: [get, list, watch, create, update, patch, delete]
  - {apiGroups: [operators.coreos.com], resources: [clusterserviceversions], verbs: [get]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, patch]}
---
# Optional for every module. Without it, a pod that cannot start ends in a time-out, and not in its cause.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-diagnosis
rules:
  - {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
---
# For cluster_status and cluster_plan, which then judge without dry runs. It can read every Secret, since releases are
# stored in them. It has no `get` on "*", which would include pods/exec and nodes/proxy: what it may not get, it lists.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bringup-read-only
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}
  - apiGroups: [""]
    resources: [configmaps, namespaces, persistentvolumeclaims, pods, secrets, serviceaccounts, services]
    verbs: [get]
  - apiGroups:
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apps
      - batch
      - config.openshift.io
      - networking.k8s.io
      - olm.operatorframework.io
      - operators.coreos.com
      - packages.operators.coreos.com
      - policy
      - rbac.authorization.k8s.io
    resources: ["*"]
    verbs: [get]
  # To read the catalogs of OLM v1. A chart's `lookup` of any other kind takes `get` on that kind too.
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["https:catalogd-service:443"], verbs: [get]}
