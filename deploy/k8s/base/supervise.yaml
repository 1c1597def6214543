apiVersion: apps/v1
kind: Deployment
metadata:
  name: supervise
  labels: {app.kubernetes.io/component: supervise}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/component: supervise}
  template:
    metadata:
      labels: {app.kubernetes.io/component: supervise}
    spec:
      containers:
        - name: reins
          image: reins
          args:
            - serve
            - supervise
            - --http=:7420
            - --grpc=:7421
            - --runtime-addr=runtime:7421
            - --config=/etc/reins/config/reins.yaml
          env:
            - name: REINS_POSTGRES
              valueFrom: {secretKeyRef: {name: reins, key: REINS_POSTGRES}}
            - name: REINS_REDIS
              valueFrom: {secretKeyRef: {name: reins, key: REINS_REDIS}}
            - name: REINS_SUPERVISE_SECRET
              valueFrom: {secretKeyRef: {name: reins, key: REINS_SUPERVISE_SECRET}}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /etc/reins/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: reins-config}
---
# Headless, so that callers see every replica and balance their own calls.
apiVersion: v1
kind: Service
metadata:
  name: supervise
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: supervise}
  ports:
    - {name: grpc, port: 7421, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: supervise
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: supervise}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: supervise
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: supervise}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
