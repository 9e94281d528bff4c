# Where sandboxes run. Keep nothing else here: the service may make any pod in this namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: orchard-gym-sandboxes
  labels:
    # Not `restricted`, because commands run as root in their container, as most images expect.
    pod-security.kubernetes.io/enforce: baseline
---
# Room for 200 sandboxes of the default size. Beyond it, the service answers 503.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: orchard-gym
  namespace: orchard-gym-sandboxes
spec:
  hard:
    pods: "200"
    requests.cpu: "64"
    requests.memory: 128Gi
    requests.ephemeral-storage: 256Gi
---
# The service does not start unless it finds both policies exactly as they are here.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: orchard-gym-deny-all
  namespace: orchard-gym-sandboxes
spec:
  podSelector:
    matchLabels:
      orchard-gym/network: none
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: orchard-gym-deny-ingress
  namespace: orchard-gym-sandboxes
spec:
  podSelector:
    matchLabels:
      orchard-gym/network: outgoing
  policyTypes: [Ingress]
