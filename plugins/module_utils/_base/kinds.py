"""The kinds that we know by name."""

from __future__ import annotations

from .objects import Kind

CONFIG_MAP = Kind("v1", "ConfigMap")
EVENT = Kind("v1", "Event")
NAMESPACE = Kind("v1", "Namespace")
POD = Kind("v1", "Pod")
SECRET = Kind("v1", "Secret")
SERVICE = Kind("v1", "Service")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount")
VOLUME = Kind("v1", "PersistentVolume")
VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim")

DAEMON_SET = Kind("apps/v1", "DaemonSet")
DEPLOYMENT = Kind("apps/v1", "Deployment")
REPLICA_SET = Kind("apps/v1", "ReplicaSet")
STATEFUL_SET = Kind("apps/v1", "StatefulSet")
JOB = Kind("batch/v1", "Job")
AUTOSCALER = Kind("autoscaling/v2", "HorizontalPodAutoscaler")

CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")
CLUSTER_ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding")

API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService")
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
MUTATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
VALIDATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")

CATALOG = Kind("operators.coreos.com/v1alpha1", "CatalogSource")
CSV = Kind("operators.coreos.com/v1alpha1", "ClusterServiceVersion")
INSTALL_PLAN = Kind("operators.coreos.com/v1alpha1", "InstallPlan")
OLM_CONFIG = Kind("operators.coreos.com/v1", "OLMConfig")
OPERATOR_CONDITION = Kind("operators.coreos.com/v2", "OperatorCondition")
OPERATOR_GROUP = Kind("operators.coreos.com/v1", "OperatorGroup")
PACKAGE = Kind("packages.operators.coreos.com/v1", "PackageManifest")
SUBSCRIPTION = Kind("operators.coreos.com/v1alpha1", "Subscription")

CLUSTER_CATALOG = Kind("olm.operatorframework.io/v1", "ClusterCatalog")
CLUSTER_EXTENSION = Kind("olm.operatorframework.io/v1", "ClusterExtension")

CLUSTER_VERSION = Kind("config.openshift.io/v1", "ClusterVersion")
PROJECT = Kind("project.openshift.io/v1", "Project")
PROJECT_REQUEST = Kind("project.openshift.io/v1", "ProjectRequest")
