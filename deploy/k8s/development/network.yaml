# The way to this overlay's PostgreSQL and Redis.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-stores
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [supervise, audit, runtime]}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: postgres}
      ports: [{port: 5432}]
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: redis}
      ports: [{port: 6379}]
