# All that the service may do. It has no rights in its own namespace, and none across the cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: orchard-gym
  namespace: orchard-gym-service
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: orchard-gym
  namespace: orchard-gym-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get, list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]  # a websocket is a `get`, and from Kubernetes 1.35 needs `create` too
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [orchard-gym-deny-all, orchard-gym-deny-ingress]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: orchard-gym
  namespace: orchard-gym-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: orchard-gym
subjects:
  - kind: ServiceAccount
    name: orchard-gym
    namespace: orchard-gym-service
