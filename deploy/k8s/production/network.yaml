# Narrow this to your servers' addresses, and match their ports.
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
    - ports: [{port: 5432}, {port: 6379}, {port: 6380}]
