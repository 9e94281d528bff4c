apiVersion: v1
kind: Namespace
metadata:
  name: orchard-gym-service
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orchard-gym
  namespace: orchard-gym-service
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: orchard-gym
  template:
    metadata:
      labels:
        app.kubernetes.io/name: orchard-gym
    spec:
      serviceAccountName: orchard-gym
      enableServiceLinks: false  # their variables could pass for ORCHARD_* settings
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: orchard-gym
      containers:
        - name: service
          image: orchard-gym
          env:
            - name: ORCHARD_API_KEY
              valueFrom:
                secretKeyRef:
                  name: orchard-gym
                  key: api-key
            - name: ORCHARD_K8S_NAMESPACE
              value: orchard-gym-sandboxes
          ports:
            - name: http
              containerPort: 8000
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]  # until the Service sends it no new connections
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "2", memory: 2Gi}  # bodies under way may take 512 MiB before they are decoded
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: orchard-gym
  namespace: orchard-gym-service
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: orchard-gym
---
apiVersion: v1
kind: Service
metadata:
  name: orchard-gym
  namespace: orchard-gym-service
spec:
  selector:
    app.kubernetes.io/name: orchard-gym
  ports:
    - name: http
      port: 8000
      targetPort: http
---
# Any pod but a sandbox may call the service. Egress is open, since the API server's address varies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: orchard-gym
  namespace: orchard-gym-service
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: orchard-gym
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: NotIn, values: [orchard-gym-sandboxes]}
      ports:
        - port: 8000
