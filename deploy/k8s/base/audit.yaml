apiVersion: apps/v1
kind: Deployment
metadata:
  name: audit
  labels: {app.kubernetes.io/component: audit}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/component: audit}
  template:
    metadata:
      labels: {app.kubernetes.io/component: audit}
    spec:
      containers:
        - name: reins
          image: reins
          args:
            - serve
            - audit
            - --http=:7420
            - --grpc=:7421
            - --runtime-addr=runtime:7421
          env:
            - name: REINS_POSTGRES
              valueFrom: {secretKeyRef: {name: reins, key: REINS_POSTGRES}}
            - name: REINS_REDIS
              valueFrom: {secretKeyRef: {name: reins, key: REINS_REDIS}}
            - name: REINS_AUDIT_SECRET
              valueFrom: {secretKeyRef: {name: reins, key: REINS_AUDIT_SECRET}}
            - name: REINS_AUDIT_KEY
              valueFrom: {secretKeyRef: {name: reins, key: REINS_AUDIT_KEY}}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
---
# Headless, so that callers see every replica and balance their own calls.
apiVersion: v1
kind: Service
metadata:
  name: audit
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: audit}
  ports:
    - {name: grpc, port: 7421, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: audit
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: audit}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: audit
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: audit}
  minReplicas: 2
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
