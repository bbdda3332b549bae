# Where sandboxes run, and the account that may make them. docs/kubernetes.md explains it.
apiVersion: v1
kind: Namespace
metadata:
  name: sbx
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sbx
  namespace: sbx
---
# Whoever may create Pods in a namespace can read its Secrets, so this one holds nothing else.
apiVersion: v1
kind: Namespace
metadata:
  name: sbx-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: libsandbox-deny-all
  namespace: sbx-sandboxes
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/managed-by: libsandbox
  policyTypes: [Ingress, Egress]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sbx
  namespace: sbx-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  # A WebSocket is opened by GET. From Kubernetes 1.35 it needs `create` as well.
  - apiGroups: [""]
    resources: [pods/attach, pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [libsandbox-deny-all]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sbx
  namespace: sbx-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: sbx
subjects:
  - kind: ServiceAccount
    name: sbx
    namespace: sbx
