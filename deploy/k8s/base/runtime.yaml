# No autoscaler: an agent's files are on one replica's volume, and its turns wait for that replica.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: runtime
  labels: {app.kubernetes.io/component: runtime}
spec:
  replicas: 2
  serviceName: runtime
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app.kubernetes.io/component: runtime}
  template:
    metadata:
      labels: {app.kubernetes.io/component: runtime}
    spec:
      securityContext:
        fsGroup: 65532
        # The default would change the mode of every agent's files at each start.
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: reins
          image: reins-runtime
          args:
            - serve
            - runtime
            - --http=:7420
            - --grpc=:7421
            - --data=/data/reins
            - --config=/etc/reins/config/reins.yaml
          env:
            - name: REINS_POSTGRES
              valueFrom: {secretKeyRef: {name: reins, key: REINS_POSTGRES}}
            - name: REINS_REDIS
              valueFrom: {secretKeyRef: {name: reins, key: REINS_REDIS}}
            - name: REINS_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: reins, key: REINS_ADMIN_TOKEN}}
            - name: REINS_SUPERVISE_SECRET
              valueFrom: {secretKeyRef: {name: reins, key: REINS_SUPERVISE_SECRET}}
            - name: REINS_AUDIT_SECRET
              valueFrom: {secretKeyRef: {name: reins, key: REINS_AUDIT_SECRET}}
          envFrom:
            - secretRef: {name: reins-models, optional: true}
          # The agents' commands count against these.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/reins/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: reins-config}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# Headless, so that callers see every replica and balance their own calls.
apiVersion: v1
kind: Service
metadata:
  name: runtime
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: runtime}
  ports:
    - {name: grpc, port: 7421, targetPort: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runtime
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: runtime}
