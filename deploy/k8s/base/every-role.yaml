# A patch with what the four roles share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A stop gives calls 5 seconds, then running tools 20, and then hands turns over.
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: reins}
          matchLabelKeys: [app.kubernetes.io/component]
      containers:
        - name: reins
          env:
            - {name: REINS_LOG_FORMAT, value: json}
            - {name: OTEL_METRICS_EXPORTER, value: prometheus}
            - {name: OTEL_EXPORTER_PROMETHEUS_HOST, value: 0.0.0.0}
            - {name: OTEL_EXPORTER_PROMETHEUS_PORT, value: "9464"}
          ports:
            - {name: http, containerPort: 7420}
            - {name: grpc, containerPort: 7421}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
